"""Programs whose hot stack is known in advance. cases/README.md has the rules."""

import dataclasses
import json
import shutil

import pytest

from support.drivers.record import prioritised
from support.harness import need, run
from support.targets.cases import CASES, judge

NAMES = sorted(path.parent.name for path in CASES.glob("*/case.json"))
TOOLS = {"g++": "g++", "-fuse-ld=lld": "ld.lld", "objcopy": "objcopy", "xz ": "xz"}


def profile(sonde, name, engine):
    """Returns the case's rules, and its stacks."""
    case = json.loads((CASES / name / "case.json").read_text())
    need(*(tool for mention, tool in TOOLS.items() if mention in case["build"]))
    shutil.copy(CASES / "burn.h", sonde.folder)
    folder = shutil.copytree(CASES / name, sonde.folder / name)
    folder.chmod(0o777)
    run(["sh", "-c", case["build"]], cwd=folder)
    try:
        sonde = dataclasses.replace(sonde, folder=folder)
        capture = sonde.record(*case["run"], flags=["-F", "999", "--engine", engine])
    finally:
        (folder / "litter").resolve().unlink(missing_ok=True)
    assert capture.recording.stdout == case["stdout"]
    return case, capture.stacks()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("who, engine", [("root", "perf"), ("user", "perf"), ("user", "ptrace")])
def test_the_hot_stack_is_whole_and_right(request, who, engine, name):
    # A deep sample is replaced only if sonde gets a CPU before the target ends.
    judge(*profile(prioritised(request.getfixturevalue(f"{who}_sonde")), name, engine))
