"""Steering `sonde calls` and `sonde branches` while they run, attaching, and ending early.

Every `sonde control` here names its target, since other tests have runs too.
"""

import contextlib
import os
import platform
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from following import COMMANDS, calls_to
from harness import TIMEOUT_S, Capture, start
from recording import Live, is_stopped, wait_until
from terminal import shell_on_terminal

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the translator")
each_command = pytest.mark.parametrize("command", COMMANDS)


class Served(Live):
    def __init__(self, process, capture=None):
        self.pid = int(process.stdout.readline())
        super().__init__(process, capture)

    def has_cache(self):
        return "memfd:sonde" in Path(f"/proc/{self.pid}/maps").read_text()

    def stops(self):
        """How often its first thread has waited, which it does at each ptrace stop."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


@pytest.fixture
def program(sonde):
    return sonde.compile("exact/served.c", "-static", output=uuid.uuid4().hex[:12])


@contextlib.contextmanager
def served(sonde, command, *words):
    with sonde.start(command, "-o", "test.data", *words, stdin=subprocess.PIPE) as process:
        yield Served(process, Capture(sonde, sonde.folder / "test.data"))


@each_command
@pytest.mark.parametrize("engine", ["exact", "step"])
def test_a_request_has_taken_effect_when_it_returns(user_sonde, program, command, engine):
    with served(user_sonde, command, "--engine", engine, "--instr-atstart=no", program) as run:
        for request, count in [("status", 1), ("on", 2), ("zero", 4), ("off", 8), ("on", 16),
                               ("dump", 32), ("dump", 64), ("off", 128)]:
            user_sonde.run("control", run.pid, request)
            run.tell(count - 1)
        last = run.finish()
    dumps = [Capture(user_sonde, Path(f"{last.path}.{number}")) for number in (1, 2)]
    assert [calls_to("leaf", command, capture) for capture in (*dumps, last)] == [20, 32, 64]
    assert run.stdout == "255\n"


def test_callgrind_controls_flags_work_by_name(sonde, program):
    with served(sonde, "calls", "--instr-atstart=no", program) as run:
        heading = f"PID {run.pid}: {program}\n"
        assert sonde.run("control", program.name).stdout == heading + "  off\n"
        for flags in ["-i", "on"], ["--instr=on"], ["-z"]:
            assert sonde.run("control", *flags, program.name).stdout == heading + "  OK.\n"
        assert sonde.run("control", run.process.pid).stdout == heading
        assert sonde.run("control", "-s", program).stdout == heading + "  on\n"
        run.tell(2)
        assert f"wrote {run.capture.path}.1\n" in sonde.run("control", "-d", program.name).stdout
        assert "on, dump" in sonde.run("control", run.pid, "of", status=2).stderr
        partly = sonde.run("control", "-z", program.name, "no-such-name", status=1)
        assert "OK." in partly.stdout and "no-such-name is not running under" in partly.stderr
        sonde.run("control", "-k", program.name)
        run.finish(128 + signal.SIGKILL)
    assert calls_to("leaf", "calls", Capture(sonde, sonde.folder / "test.data.1")) == 3
    assert "is not running under" in sonde.run("control", run.pid, "on", status=1).stderr


@pytest.mark.parametrize("busy", [[], ["busy"]])
def test_off_leaves_no_mapping_and_no_stops(sonde, program, busy):
    with served(sonde, "calls", program, *busy) as run:
        for _ in range(3):
            run.tell(1)
            assert run.has_cache()
            sonde.run("control", run.pid, "off")
            assert not run.has_cache()
            before = run.stops()
            for _ in range(20):
                run.tell(1)
            assert run.stops() - before < 30
            sonde.run("control", run.pid, "on")
        assert calls_to("leaf", "calls", run.finish()) == 6


@pytest.mark.parametrize("before, meanwhile",
                         [("off", ["on"]), ("on", ["off"]), ("on", ["off", "on"])])
def test_a_switch_during_a_vfork_leaves_no_mapping(sonde, program, before, meanwhile):
    with served(sonde, "calls", program) as run:
        sonde.run("control", run.pid, before)
        run.tell("vfork")
        for state in meanwhile:
            sonde.run("control", run.pid, state)
        run.tell()
        sonde.run("control", run.pid, "off")
        assert not run.has_cache()
        run.finish()


def test_only_the_owner_or_root_has_control(root_sonde, user_sonde, program):
    with served(root_sonde, "calls", program) as run:
        for name in run.pid, program.name:
            refused = user_sonde.run("control", name, "off", status=1)
            assert "only its owner or root" in refused.stderr
        assert run.has_cache()
    with served(user_sonde, "calls", "-o", "other.data", program) as run:
        root_sonde.run("control", run.pid, "off")
        assert not run.has_cache()


@each_command
@pytest.mark.parametrize("busy", [[], ["busy"]])
def test_an_attach_counts_exactly_and_leaves_no_trace(sonde, program, command, busy):
    with start([program, *busy], stdin=subprocess.PIPE) as process:
        target = Served(process)
        for _ in range(3):
            sonde.run(command, "-p", target.pid, "--duration", "20ms")
        with sonde.start(command, "-o", "test.data", "-p", target.pid,
                         "--toggle-collect=chosen") as tracer:
            wait_until(lambda: not sonde.run("control", target.pid, status=None).returncode)
            target.tell(7)
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait(TIMEOUT_S) == 0
        assert not target.has_cache()
        assert sorted(os.listdir(f"/proc/{target.pid}/fd")) == list("01234")
        target.tell(1)
        target.finish()
    assert target.stdout == "10\n"
    assert calls_to("leaf", command, Capture(sonde, sonde.folder / "test.data")) == 7


@pytest.mark.parametrize("engine", ["exact", "step"])
def test_a_stopped_target_stays_stopped_through_requests(sonde, program, engine):
    with served(sonde, "calls", "--engine", engine, program, "busy") as run:
        os.kill(run.pid, signal.SIGSTOP)
        for request in "zero", "off", "on", "dump":
            sonde.run("control", run.pid, request)
        sonde.run("control", run.pid, "zero")
        sonde.run("control", run.pid, "dump")
        assert Capture(sonde, sonde.folder / "test.data.2").info()["instructions"] == 0
        os.kill(run.pid, signal.SIGCONT)
        run.tell(4)
        assert calls_to("leaf", "calls", run.finish()) == 5


@each_command
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_target_that_is_killed_leaves_a_whole_capture(sonde, program, command, number):
    with served(sonde, command, "--toggle-collect=chosen", program, "busy") as run:
        run.tell(9)
        os.kill(-run.process.pid if number == signal.SIGINT else run.pid, number)
        assert calls_to("leaf", command, run.finish(128 + number)) == 9


@pytest.mark.parametrize("state, rest", [("on", ""), ("off", "0\n")])
def test_the_target_dies_with_sonde_only_while_it_is_on(sonde, program, state, rest):
    with served(sonde, "calls", program, "busy") as run:
        sonde.run("control", run.pid, state)
        run.process.kill()
        run.process.wait()
        run.finish(-signal.SIGKILL)
    assert run.stdout == rest


def test_ctrl_z_stops_the_job_and_fg_goes_on(sonde, program):
    with shell_on_terminal(sonde) as terminal:
        terminal.type(f"$S calls -q {program}\n")
        pid = int(terminal.expect(rb"\d+\r\nready").split()[-2])
        terminal.type("\x1a")
        terminal.expect(rb"Stopped")
        assert "is suspended" in sonde.run("control", pid, "off", status=1).stderr
        terminal.type("fg\n")
        wait_until(lambda: not is_stopped(pid))
        terminal.type("5\n")
        terminal.expect(rb"ready")
        terminal.type("\x04echo status $?\n")
        terminal.expect(rb"6\r\n(.|\n)*status 0")
    assert calls_to("leaf", "calls", Capture(sonde, sonde.folder / "sonde.data")) == 6
