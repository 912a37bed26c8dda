"""A thread that the translator runs without stopping for system calls: see engine/exact/calm.h."""

import contextlib
import os
import platform
import random
import signal
import subprocess
import time

import pytest

from support.drivers.exact import COMMANDS, calls_to, follow
from support.drivers.record import denying, under, wait_until
from support.harness import TIMEOUT_S, Capture, need, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the translator")

PC_IN_STATUS = 112 + 16 * 8  # of a core dump's struct elf_prstatus


@pytest.fixture
def calm(sonde):
    return sonde.compile("exact/calm.c", "-static")


def test_a_plain_call_costs_no_stop_and_a_trap_one(user_sonde, calm):
    printed = follow(user_sonde, "calls", calm, "stops").recording.stdout
    plain, traps, others = map(int, printed.split())
    assert plain < 50 and 950 < traps < 1050 and 1950 < others < 2050


@pytest.mark.parametrize("how", ["blocks", "ignores", "handles"])
def test_sigtrap_stays_the_programs_own(sonde, calm, how):
    assert follow(sonde, "branches", calm, how).recording.stdout == run([calm, how]).stdout


def test_a_filter_of_its_own_sees_native_addresses_and_kills_at_one(sonde, calm):
    dumping = under(sonde, "prlimit", "--core=unlimited")
    run([*dumping.prefix, calm, "filters"], cwd=sonde.folder, status=-signal.SIGSYS)
    if not (native_core := next(sonde.folder.glob("core*"), None)):
        pytest.skip("this machine keeps its core dumps elsewhere")
    native_core.unlink()
    follow(dumping, "calls", calm, "filters", status=128 + signal.SIGSYS)
    [core] = sonde.folder.glob("core*")
    first_note = core.read_bytes().partition(b"CORE\0\0\0\0")[2]
    assert int.from_bytes(first_note[PC_IN_STATUS:][:8], "little") < 2**32


def test_a_filter_that_sonde_has_too_keeps_no_thread_from_being_calm(sonde, calm):
    printed = follow(denying(sonde, "bpf"), "calls", calm, "stops").recording.stdout
    assert int(printed.split()[0]) < 50


class Lapping:
    def __init__(self, sonde, process):
        self.sonde, self.process = sonde, process
        self.pid = int(process.stdout.readline())
        assert process.stdout.readline() == "ready\n"

    def lap(self):
        return (self.sonde.folder / "laps").read_bytes()

    def await_progress(self):
        before = self.lap()
        wait_until(lambda: self.lap() != before or self.process.poll() is not None, 0.001)

    def finish(self):
        """The laps, and the short reads."""
        stdout, stderr = self.process.communicate("\n", timeout=TIMEOUT_S)
        assert self.process.returncode == 0, stderr
        return tuple(map(int, stdout.split()))


@contextlib.contextmanager
def lapping(sonde, command, *words):
    with sonde.start(command, "-o", "test.data", *words, stdin=subprocess.PIPE) as process:
        yield Lapping(sonde, process)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGWINCH, signal.SIGCONT])
def test_signals_find_native_state_and_change_no_count(sonde, calm, command, number):
    """SIGCONT also interrupts the thread, now and then just after a breakpoint."""
    pauses = random.Random(1)
    with lapping(sonde, command, calm) as target:
        for _ in range(300):
            time.sleep(pauses.uniform(0.0005, 0.002))
            os.kill(target.pid, number)
        laps, short_reads = target.finish()
    assert calls_to("call_plainly", command, Capture(sonde, sonde.folder / "test.data")) == laps
    assert number == signal.SIGUSR1 or not short_reads


def test_switching_off_leaves_no_breakpoint_pending_and_no_read_short(sonde, calm):
    with lapping(sonde, "calls", calm) as target:
        for request in ["off", "on", "zero"] * 20:
            sonde.run("control", target.pid, request)
            target.await_progress()
        assert target.finish()[1] == 0


def test_job_control_holds_it_wherever_it_is(sonde, calm):
    def stands_still():
        before = target.lap()
        time.sleep(0.003)
        return target.lap() == before

    with lapping(sonde, "branches", calm) as target:
        for _ in range(100):
            os.kill(target.pid, signal.SIGSTOP)
            wait_until(stands_still, 0)
            os.kill(target.pid, signal.SIGCONT)
            target.await_progress()
        target.finish()


def test_a_request_lets_the_server_answer_for_which_a_plain_call_waits(root_sonde):
    need("unshare")
    program = root_sonde.compile("exact/slow_files.c", "-static")
    (root_sonde.folder / "slow").mkdir()
    if run(["unshare", "-m", program, "slow"], cwd=root_sonde.folder, status=None).returncode:
        pytest.skip("cannot mount a FUSE file system here")
    with lapping(under(root_sonde, "unshare", "-m"), "calls", program, "slow") as target:
        for request in "zero", "off", "on", "dump":
            time.sleep(0.07)
            root_sonde.run("control", target.pid, request)
        target.finish()
