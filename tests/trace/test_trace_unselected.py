"""Under ptrace, the calls that `-e` leaves out cost as little as they can."""

import os
import signal
import subprocess

from support.drivers.record import under, wait_until
from support.drivers.trace import parse
from support.harness import TIMEOUT_S, need, start

TRACE = ("trace", "--engine", "ptrace", "-e", "exit_group", "-o", "/dev/null")
COPY = ("dd", "of=/dev/null", "bs=1", "status=none")
BYTES = 3000
STOPS = 4 * BYTES


def on_one_cpu(sonde):
    """On one CPU spinning is of no use, so sonde sleeps between stops."""
    need("taskset")
    return under(sonde, "taskset", "-c", str(min(os.sched_getaffinity(0))))


def proc_number(pid, name, key):
    with open(f"/proc/{pid}/{name}") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(key))


def test_a_signal_ends_the_trace_of_a_target_that_then_blocks(sonde):
    with start(COPY, stdin=subprocess.PIPE) as target:
        os.sched_setaffinity(target.pid, {min(os.sched_getaffinity(0))})
        with on_one_cpu(sonde).start(*TRACE, "-p", target.pid) as tracing:
            wait_until(lambda: proc_number(target.pid, "status", "TracerPid:"))
            print("x" * BYTES, end="", file=target.stdin, flush=True)
            wait_until(lambda: proc_number(target.pid, "io", "syscw:") >= BYTES)
            tracing.send_signal(signal.SIGINT)
            assert tracing.wait(TIMEOUT_S) == 0
        target.stdin.close()
        assert target.wait(TIMEOUT_S) == 0


def test_a_stop_costs_no_sigtimedwait_call(sonde):
    sonde.need_facility("bpf")
    on_one_cpu(sonde).run("trace", "--engine", "bpf", "--no-inherit", "-e", "rt_sigtimedwait",
                          "--format", "json", "-o", "out", "--",
                          sonde.binary, *TRACE, *COPY, "if=/dev/zero", f"count={BYTES}")
    assert len(parse((sonde.folder / "out").read_text())) < STOPS / 4
