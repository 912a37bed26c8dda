"""A program behaves the same under every use of ptrace."""

import os
import signal
from pathlib import Path

import pytest

from support.drivers.ptrace import RECORD, TRACE, USES
from support.drivers.record import wait_until
from support.drivers.trace import Tracer, calls, parse
from support.harness import Capture, run, start


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", ["waits", "family"])
def test_the_target_notices_nothing(user_sonde, name, use):
    program = user_sonde.compile(f"ptrace/{name}.c")
    alone = run([program], status=None)
    assert alone.stdout and not alone.stderr and "early" not in alone.stdout
    assert user_sonde.run(*USES[use], program, status=alone.returncode).stdout == alone.stdout


def test_a_retried_call_is_one_call(sonde):
    events = Tracer(sonde, "ptrace").events(sonde.compile("ptrace/waits.c"))
    for name, result in {"writev": 3 << 20, "epoll_pwait2": 0, "sendfile": 3 << 20}.items():
        assert [call["result"] for call in calls(events, name)] == [result]
    assert not calls(events, "restart_syscall")
    assert sum(event["type"] == "signal" for event in events) > 20


def tracer_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("TracerPid:")[1].split()[0])


def test_a_stopped_process_stays_stopped(sonde):
    with start(["sleep", "60"]) as target:
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        sonde.run(*RECORD, "--wall", "--duration", "0.2", "-p", target.pid)
        wait_until(lambda: "T (stopped)" in Path(f"/proc/{target.pid}/status").read_text())
    assert Capture(sonde, sonde.folder / "sonde.data").info()["samples"] > 0


def test_a_child_with_our_filter_is_traced_until_it_exits(sonde):
    done = sonde.run(*USES["filtered"], "--format", "json", "sh", "-c",
                     "(sleep 0.2; cat /dev/null && echo late) &")
    opened = calls(parse((sonde.folder / "trace.out").read_text()))
    assert done.stdout == "late\n" and opened[-1]["comm"] == "cat"


def test_privilege_lost_to_our_filter_is_reported(root_sonde, user_sonde):
    program = root_sonde.compile("record/work.c", output="privileged")
    program.chmod(0o4755)
    said = user_sonde.run(*USES["filtered"], program, status=None).stderr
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


def test_a_timeout_is_not_counted_from_an_earlier_wait(sonde):
    program = sonde.compile("ptrace/steady.c")
    assert sonde.run(*RECORD, "-F", "5", program, "late_signal").stdout == "on time\n"


@pytest.mark.parametrize("use", ["every call", "timer"])
def test_a_receive_with_a_timeout_gets_its_bytes_after_sonde_is_killed(sonde, use):
    with sonde.start(*USES[use], sonde.compile("ptrace/steady.c"), "receive", stdin=-1) as process:
        assert process.stdout.readline() == "ready\n"
        process.kill()
        process.wait()
        assert process.communicate("\n", 60)[0] == "hello\n"


@pytest.mark.parametrize("use", ["every call", "timer"])
def test_attaching_takes_every_thread_however_fast_they_come_and_go(sonde, use):
    with start([sonde.compile("ptrace/steady.c"), "churn"], stdin=-1) as target:
        assert target.stdout.readline() == "ready\n"
        for _ in range(12):
            sonde.run(*USES[use], "-p", target.pid, "true")
        assert target.communicate("", 60)[0] == "done\n"


def test_a_thread_that_is_replaced_by_an_untraced_one_ends_the_recording(sonde):
    with start([sonde.compile("ptrace/steady.c"), "replace"], stdin=-1) as target:
        assert target.stdout.readline() == "ready\n"
        with sonde.start(*RECORD, "-t", target.pid) as attached:
            wait_until(lambda: tracer_of(target.pid))
            print(file=target.stdin, flush=True)
            assert attached.wait(60) == 0


def test_a_command_with_our_filter_may_take_its_time_to_end(sonde):
    work = sonde.compile("record/work.c")
    with sonde.start(*USES["filtered"], work, "stubborn", stdin=-1) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert "needs sonde to stay" in process.stderr.readline()
        assert process.communicate("\n", 60)[0] == "caught\nready\ndone\n"
        assert process.returncode == 0


def test_a_childs_exit_interrupts_no_wait_while_another_thread_is_sampled(sonde):
    program = sonde.compile("ptrace/reaper.c")
    for _ in range(3):
        assert sonde.run(*RECORD, "-F", 10000, program).stdout == "interrupted 0\n"
