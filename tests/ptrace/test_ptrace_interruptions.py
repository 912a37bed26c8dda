"""No call returns short or early because its thread is traced."""

import pytest

from support.drivers.record import wait_until
from support.harness import run, start

USES = {
    "trace": ["trace", "--engine", "ptrace", "-o", "/dev/null"],
    "timer": ["record", "-q", "--engine", "ptrace"],
}
UNSUPPORTED = 77


@pytest.mark.parametrize("use", USES)
def test_each_call_returns_what_it_would_have(sonde, use):
    program = sonde.compile("ptrace/early_returns.c")
    alone = run([program]).stdout
    assert "-1000" not in alone and "recvmsg_waitall: 40" in alone
    assert sonde.run(*USES[use], program).stdout.splitlines() == alone.splitlines()


@pytest.mark.parametrize("use", USES)
def test_a_fuse_request_survives_an_ignored_signal(root_sonde, use):
    program = root_sonde.compile("ptrace/fuse_lookup.c")
    if run([program], status=None).returncode == UNSUPPORTED:
        pytest.skip("cannot mount a FUSE file system")
    assert root_sonde.run(*USES[use], program).stdout == "ENOENT\n"


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_sampling_ends_no_io_uring_wait_early(sonde, engine):
    program = sonde.compile("ptrace/deep_ring.c")
    if run([program], status=None).returncode == UNSUPPORTED:
        pytest.skip("this kernel has no io_uring")
    capture = sonde.record(program, flags=["--engine", engine, "-F", "5000"])
    assert capture.recording.stdout == "0 early\n"


@pytest.mark.parametrize("worker", ["named", "unnamed"])
def test_attaching_fails_no_request_of_an_io_uring_worker(sonde, worker):
    with start([sonde.compile("ptrace/deep_ring.c"), worker], stdin=-1) as target:
        if not target.stdout.readline() and target.wait() == UNSUPPORTED:
            pytest.skip("this kernel has no io_uring")
        sonde.run(*USES["trace"], "-p", target.pid, "true")
        assert target.communicate("hello", 60)[0] == "5 bytes\n"


def is_asleep(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(") ")[2][0] == "S"


def attach_briefly(sonde, use, mode):
    """Attaches and detaches during a write. Returns the program's result and sonde's messages."""
    with start([sonde.compile("ptrace/steady.c"), mode]) as target:
        assert target.stdout.readline() == "ready\n"
        wait_until(lambda: mode != "write_stalled" or is_asleep(target.pid))
        words = [word for word in USES[use] if word != "-q"]
        said = sonde.run(*words, "-p", target.pid, "true").stderr
        return target.stdout.readline(), said


@pytest.mark.parametrize("use", USES)
def test_a_detach_waits_for_a_transfer_that_makes_progress(sonde, use):
    outcome, said = attach_briefly(sonde, use, "write_slowly")
    assert outcome == "whole\n" or "returns short" in said  # its reader may have been starved


@pytest.mark.parametrize("use", USES)
def test_a_stalled_transfer_that_returns_short_is_reported(sonde, use):
    outcome, said = attach_briefly(sonde, use, "write_stalled")
    assert outcome == "short\n" and "returns short" in said
