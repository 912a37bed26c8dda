"""Programs whose hot stack is known in advance. cases/README.md has the rules."""

import dataclasses
import json
import re
import shutil

import pytest

from harness import ROOT, need, run, samples

CASES = ROOT / "tests/cases"
LEAST_SAMPLES = 300
LIBC = r"(libc\.so\.6|\[vdso\])\+0x\w+"
# The outer frames of these lie beyond the stack that the kernel copies. Each pattern is all that
# may come between the [truncated] mark and the hot function.
BEYOND_THE_COPY = {
    "deep-recursion": r"(descend;){500,1500}",
    # aarch64 keeps the return address at the near end of the frame.
    "huge-frame": r"(prepare;)?hold_buffer;",
    "signal-altstack": rf"((\w*raise|gsignal|\w*pthread_kill\w*|{LIBC});)*"
    rf"(__restore_rt|__kernel_rt_sigreturn|{LIBC});on_signal;",
}
WHOLE = sorted({path.parent.name for path in CASES.glob("*/case.json")} - set(BEYOND_THE_COPY))
TOOLS = {"g++": "g++", "-fuse-ld=lld": "ld.lld", "objcopy": "objcopy", "xz ": "xz"}


def profile(sonde, name):
    """Returns the case's rules, and its stacks."""
    case = json.loads((CASES / name / "case.json").read_text())
    need(*(tool for mention, tool in TOOLS.items() if mention in case["build"]))
    shutil.copy(CASES / "burn.h", sonde.folder)
    folder = shutil.copytree(CASES / name, sonde.folder / name)
    folder.chmod(0o777)
    run(["sh", "-c", case["build"]], cwd=folder)
    try:
        sonde = dataclasses.replace(sonde, folder=folder)
        capture = sonde.record(*case["run"], flags=["-F", "999"])
    finally:
        (folder / "litter").resolve().unlink(missing_ok=True)
    assert capture.recording.stdout == case["stdout"]
    return case, capture.stacks()


def commonest(stacks):
    ranked = sorted(stacks, key=lambda stack: -stack.count)[:8]
    return "\n".join(str(dataclasses.replace(stack, frames=stack.frames[-20:])) for stack in ranked)


@pytest.mark.parametrize("name", WHOLE)
def test_the_hot_stack_is_whole_and_right(each_sonde, name):
    case, stacks = profile(each_sonde, name)
    right = samples([stack for stack in stacks if not stack.truncated], *case["stack"])
    assert right >= LEAST_SAMPLES, commonest(stacks)
    assert right >= case["share"] * samples(stacks, case["stack"][-1]), commonest(stacks)
    assert right >= case.get("cover", 0) * samples(stacks), commonest(stacks)


@pytest.mark.parametrize("name", BEYOND_THE_COPY)
def test_a_stack_beyond_the_copy_is_marked_and_never_wrong(each_sonde, name):
    case, stacks = profile(each_sonde, name)
    hot = case["stack"][-1]
    assert samples(stacks, hot) >= LEAST_SAMPLES, commonest(stacks)
    for stack in stacks:
        if hot in stack.frames:
            callers = "".join(f"{frame};" for frame in stack.frames[: stack.frames.index(hot)])
            assert stack.truncated
            assert re.fullmatch(BEYOND_THE_COPY[name], callers)
