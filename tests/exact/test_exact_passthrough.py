"""Threads that run without system call stops: see engine/exact/translator/passthrough.h."""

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
def looper(sonde):
    return sonde.compile("exact/passthrough.c", "-static")


def test_a_passthrough_call_costs_no_stop_and_a_trap_one(user_sonde, looper):
    printed = follow(user_sonde, "calls", looper, "stops").recording.stdout
    direct, traps, others = map(int, printed.split())
    assert direct < 50 and 950 < traps < 1050 and 1950 < others < 2050


@pytest.mark.parametrize("how", ["blocks", "ignores", "handles"])
def test_sigtrap_stays_the_programs_own(sonde, looper, how):
    assert follow(sonde, "branches", looper, how).recording.stdout == run([looper, how]).stdout


def test_a_filter_of_its_own_sees_and_kills_at_native_addresses(sonde, looper):
    dumping = under(sonde, "prlimit", "--core=unlimited")
    run([*dumping.prefix, looper, "filters"], cwd=sonde.folder, status=-signal.SIGSYS)
    if not (native_core := next(sonde.folder.glob("core*"), None)):
        pytest.skip("this machine keeps its core dumps elsewhere")
    native_core.unlink()
    follow(dumping, "calls", looper, "filters", status=128 + signal.SIGSYS)
    [core] = sonde.folder.glob("core*")
    first_note = core.read_bytes().partition(b"CORE\0\0\0\0")[2]
    assert int.from_bytes(first_note[PC_IN_STATUS:][:8], "little") < 2**32


def test_a_filter_inherited_from_sonde_allows_passthrough(sonde, looper):
    printed = follow(denying(sonde, "bpf"), "calls", looper, "stops").recording.stdout
    assert int(printed.split()[0]) < 50


class Looping:
    def __init__(self, sonde, process):
        self.sonde, self.process = sonde, process
        self.pid = int(process.stdout.readline())
        assert process.stdout.readline() == "ready\n"

    def iteration(self):
        return (self.sonde.folder / "iterations").read_bytes()

    def await_progress(self):
        before = self.iteration()
        wait_until(lambda: self.iteration() != before or self.process.poll() is not None, 0.001)

    def finish(self):
        """The iterations, and the short reads."""
        stdout, stderr = self.process.communicate("\n", timeout=TIMEOUT_S)
        assert self.process.returncode == 0, stderr
        return tuple(map(int, stdout.split()))


@contextlib.contextmanager
def looping(sonde, command, *words):
    with sonde.start(command, "-o", "test.data", *words, stdin=subprocess.PIPE) as process:
        yield Looping(sonde, process)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGWINCH, signal.SIGCONT])
def test_signals_find_native_state_and_change_no_count(sonde, looper, command, number):
    """SIGCONT also interrupts the thread, now and then just after a breakpoint."""
    pauses = random.Random(1)
    with looping(sonde, command, looper) as target:
        for _ in range(300):
            time.sleep(pauses.uniform(0.0005, 0.002))
            os.kill(target.pid, number)
        iterations, short_reads = target.finish()
    capture = Capture(sonde, sonde.folder / "test.data")
    assert calls_to("call_getuid", command, capture) == iterations
    assert number == signal.SIGUSR1 or not short_reads


def test_switching_off_leaves_no_breakpoint_pending_and_no_read_short(sonde, looper):
    with looping(sonde, "calls", looper) as target:
        for request in ["off", "on", "zero"] * 20:
            sonde.run("control", target.pid, request)
            target.await_progress()
        assert target.finish()[1] == 0


def test_job_control_stops_it_at_any_instruction(sonde, looper):
    def stands_still():
        before = target.iteration()
        time.sleep(0.003)
        return target.iteration() == before

    with looping(sonde, "branches", looper) as target:
        for _ in range(100):
            os.kill(target.pid, signal.SIGSTOP)
            wait_until(stands_still, 0)
            os.kill(target.pid, signal.SIGCONT)
            target.await_progress()
        target.finish()


def test_a_request_does_not_halt_the_server_that_a_passthrough_call_waits_for(root_sonde):
    need("unshare")
    program = root_sonde.compile("exact/slow_files.c", "-static")
    (root_sonde.folder / "slow").mkdir()
    if run(["unshare", "-m", program, "slow"], cwd=root_sonde.folder, status=None).returncode:
        pytest.skip("cannot mount a FUSE file system here")
    with looping(under(root_sonde, "unshare", "-m"), "calls", program, "slow") as target:
        for request in "zero", "off", "on", "dump":
            time.sleep(0.07)
            root_sonde.run("control", target.pid, request)
        target.finish()
