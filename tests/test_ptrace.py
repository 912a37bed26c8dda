"""A program behaves the same under every use of ptrace."""

import os
import signal
from pathlib import Path

import pytest

from harness import Capture, run, start
from recording import wait_until
from tracing import Tracer, calls, parse

TRACE = ["trace", "--engine", "ptrace", "-o", "trace.out"]
RECORD = ["record", "-q", "--engine", "ptrace"]
USES = {
    "every call": TRACE,
    "filtered": [*TRACE, "-e", "openat"],
    "filtered waits": [*TRACE, "-e", "epoll*,write*,recv*,poll,ppoll", "--stacks"],
    "timer": RECORD,
    "wall": [*RECORD, "--wall"],
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", ["waits", "family"])
def test_the_target_notices_nothing(user_sonde, name, use):
    program = user_sonde.compile(f"ptrace/{name}.c")
    alone = run([program], status=None)
    assert alone.stdout and not alone.stderr and "early" not in alone.stdout
    assert user_sonde.run(*USES[use], program, status=alone.returncode).stdout == alone.stdout


def test_a_repaired_call_is_one_call(sonde):
    events = Tracer(sonde, "ptrace").events(sonde.compile("ptrace/waits.c"))
    for name, result in {"writev": 3 << 20, "epoll_pwait2": 0, "sendfile": 3 << 20}.items():
        assert [call["result"] for call in calls(events, name)] == [result]
    assert not calls(events, "restart_syscall")
    assert sum(event["type"] == "signal" for event in events) > 20


def tracer_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("TracerPid:")[1].split()[0])


@pytest.mark.parametrize("use", ["every call", "timer", "wall"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_attached_process_runs_on(sonde, use, ending):
    with start(["cat"], stdin=-1) as target:
        with sonde.start(*USES[use], "-p", target.pid) as attached:
            wait_until(lambda: tracer_of(target.pid) == attached.pid)
            print("during", file=target.stdin, flush=True)
            assert target.stdout.readline() == "during\n"
            attached.send_signal(ending)
            assert attached.wait(60) == (0 if ending == signal.SIGINT else -ending)
        assert not tracer_of(target.pid)
        assert target.communicate("after\n", 60)[0] == "after\n" and target.returncode == 0


def test_a_stopped_process_stays_stopped(sonde):
    with start(["sleep", "60"]) as target:
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        sonde.run(*RECORD, "--wall", "--duration", "0.2", "-p", target.pid)
        wait_until(lambda: "T (stopped)" in Path(f"/proc/{target.pid}/status").read_text())
    assert Capture(sonde, sonde.folder / "sonde.data").info()["samples"] > 0


def test_a_child_with_our_filter_is_seen_out(sonde):
    done = sonde.run(*TRACE, "--format", "json", "-e", "openat", "sh", "-c",
                     "(sleep 0.2; cat /dev/null && echo late) &")
    opened = calls(parse((sonde.folder / "trace.out").read_text()))
    assert done.stdout == "late\n" and opened[-1]["comm"] == "cat"


@pytest.mark.parametrize("use", ["every call", "filtered", "timer"])
def test_lost_privilege_is_said(root_sonde, user_sonde, use):
    program = root_sonde.compile("record/work.c", output="privileged")
    program.chmod(0o4755)
    words = [word for word in USES[use] if word != "-q"]
    said = user_sonde.run(*words, program, status=None).stderr
    assert "privileged is setuid" in said and "run sonde as root" in said


def test_a_refusal_has_its_cause(root_sonde, user_sonde):
    with start(["sleep", "60"]) as target:
        said = user_sonde.run(*RECORD, "-p", target.pid, status=1).stderr
        assert "belongs to another user" in said
        with root_sonde.start(*TRACE, "-p", target.pid) as first:
            wait_until(lambda: tracer_of(target.pid))
            said = root_sonde.run(*RECORD, "-p", target.pid, status=1).stderr
            assert f"already traced by process {first.pid}" in said
    assert "there is no process" in root_sonde.run(*RECORD, "-p", 2**22 + 1, status=1).stderr
