"""Controlling `sonde calls` and `sonde branches` while they run, attaching, and ending early.

Every `sonde control` here names its target or has a PID namespace to itself, since other tests have
runs too.
"""

import contextlib
import os
import platform
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from support.drivers.exact import COMMANDS, calls_to
from support.drivers.record import Live, is_stopped, under, wait_until
from support.harness import AS_NOBODY, TIMEOUT_S, Capture, need, start
from support.tools.terminal import shell_on_terminal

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


@contextlib.contextmanager
def attached_pair(sonde, first, second):
    """Two targets, and the one `calls -p` that follows both."""
    with start([first], stdin=subprocess.PIPE) as a, start([second], stdin=subprocess.PIPE) as b:
        pair = Served(a), Served(b)
        with sonde.start("calls", "-p", f"{a.pid},{b.pid}") as tracer:
            wait_until(lambda: not sonde.run("control", b.pid, status=None).returncode)
            yield *pair, tracer


def test_kill_touches_only_the_process_that_is_named(sonde, program):
    with attached_pair(sonde, program, program) as (a, b, _):
        assert sonde.run("control", b.pid, "kill").stdout.startswith(f"PID {b.pid}: ")
        b.finish(-signal.SIGKILL)
        assert "is not running under" in sonde.run("control", b.pid, "kill", status=1).stderr
        a.tell(1)


def test_kill_of_the_run_itself_reaches_all_its_targets(sonde, program):
    with attached_pair(sonde, program, program) as (a, b, tracer):
        sonde.run("control", tracer.pid, "kill")
        for target in a, b:
            target.finish(-signal.SIGKILL)


@pytest.mark.parametrize("other", ["{name}-has-a-twin", "elsewhere/{name}-has-a-long-name"])
def test_a_name_must_fit_beyond_the_kernels_15_bytes(sonde, program, other):
    spared = sonde.folder / other.format(name=program.name)
    spared.parent.mkdir(exist_ok=True)
    named = program.with_name(f"{program.name}-has-a-long-name")
    for copy in spared, named:
        shutil.copy(program, copy)
    with attached_pair(sonde, spared, named) as (a, b, _):
        sonde.run("control", named if "/" in other else named.name, "kill")
        b.finish(-signal.SIGKILL)
        a.tell(1)


def test_a_name_that_fits_several_runs_changes_none(sonde, program):
    with served(sonde, "calls", program) as a, served(sonde, "calls", "-o", "b", program) as b:
        said = sonde.run("control", program.name, "kill", status=1).stderr
        assert "is in 2 runs" in said and str(a.pid) in said and str(b.pid) in said
        assert sonde.run("control", program.name).stdout.count("PID") == 2
        a.tell(1)
        b.tell(1)


def test_for_root_a_name_is_one_of_its_own_runs(root_sonde, user_sonde, program):
    with served(user_sonde, "calls", "-o", "other.data", program) as theirs:
        said = root_sonde.run("control", program.name, "kill", status=1).stderr
        assert f"({theirs.pid}) is in another user's run; name it by its id" in said
        with served(root_sonde, "calls", program) as ours:
            root_sonde.run("control", program.name, "kill")
            ours.finish(128 + signal.SIGKILL)
        theirs.tell(1)


def test_roots_request_without_a_name_spares_other_users(root_sonde):
    need("unshare", "setpriv")
    apart = ["unshare", "--pid", "--fork", "--mount-proc", "--net"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("cannot make namespaces here")
    script = f"""{" ".join(AS_NOBODY)} "$0" calls -o theirs sleep 61 &
        "$0" calls -o ours sleep 62 &
        until [ $("$0" control | grep -c PID) = 2 ]; do :; done
        "$0" control -k
        wait $!
        "$0" control"""
    lines = under(root_sonde, *apart, "sh", "-c", script).run().stdout.splitlines()
    assert [line.split(": ")[-1] for line in lines] == ["sleep 62", "  OK.", "sleep 61"]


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


@pytest.mark.parametrize("link", ["samples", "samples/.control"])
def test_a_link_does_not_lead_a_request_to_another_daemon(daemon, link):
    daemon.start()
    decoy = daemon.sonde.folder / "decoy"
    (decoy / link).parent.mkdir(parents=True)
    (decoy / link).symlink_to(daemon.dir / link)
    daemon.sonde.run("daemon", "stop", "--session-dir", decoy, status=None)
    assert daemon.status()["state"] == "recording"
