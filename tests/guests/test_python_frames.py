"""Python's frames on Linux 6.1 and on aarch64."""

import shutil

import pytest

from support.drivers.record import whole
from support.drivers.trace import calls, parse
from support.harness import PROGRAMS, samples


def copy_program(step, **_):
    shutil.copy(PROGRAMS / "runtimes/serve.py", step.folder)


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
@pytest.mark.guest("sonde record -F 499 --wall --engine $engine python3 -S serve.py",
                   on="arm64 amd64", prepare=copy_program)
def test_samples_and_waits_have_python_frames(guest, engine):
    stacks = guest.capture().stacks()
    assert whole(stacks, "<module>", "nap") > 75 and whole(stacks, "<module>", "work") > 75
    assert whole(stacks, "Thread.run", "wait_for_event", "Event.wait") > 150
    assert samples(stacks, "[unknown]") <= 0.05 * samples(stacks)


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
@pytest.mark.guest("sonde trace --engine $engine --stacks -e openat --format json -o trace.out "
                   "python3 -S serve.py", on="arm64 amd64", prepare=copy_program)
def test_a_trace_names_the_function_that_opened_a_file(guest, engine):
    last = [call for call in calls(parse(guest.read("trace.out")))
            if call["args"]["filename"].endswith("serve.py")][-1]
    assert [frame["symbol"] for frame in last["stack"] if frame["language"] == "python"] == [
        "open_own_source", "<module>"]
