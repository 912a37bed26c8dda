"""What was sampled and what was declared missed add up to the whole, and each cause is true.

The whole comes from tests/programs/record/mix.c, which asks the kernel itself.
"""

import base64
import contextlib
import json
import os
import random
import re
import shlex
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.capture_format import Builder, read
from support.drivers import scopes
from support.drivers.record import denying, is_stopped, prioritised, under, wait_until, whole
from support.harness import TICK_NS, Capture, Stack, need, run, samples, start, stolen_ns
from support.tools.terminal import shell_on_terminal

MS = 10**6
PERIOD_NS = 10**9 // 999


@dataclass
class Outcome:
    capture: Capture
    facts: dict
    truth: dict
    total_ns: int  # the CPU time of the recording, by the program's own account
    stolen_ns: int

    def unseen(self, *causes):
        return sum(part["ns"] for part in self.facts["unseen"] if part["cause"] in causes)

    @property
    def running_ns(self):
        return self.facts["weight"] - self.facts.get("waiting_weight", 0)

    def about(self, ns, share=0.03):
        """Equal to `ns`, within this share of all the CPU time."""
        return pytest.approx(ns, abs=share * self.total_ns + self.stolen_ns)


def record_mix(sonde, parts, *flags, attach=False, freeze=False):
    """With `freeze`, sonde is stopped while the mix runs, so that its buffers overflow."""
    command = [sonde.compile("record/mix.c"), *parts.split()]
    capture = Capture(sonde, sonde.folder / "mix.data")
    capture.path.unlink(missing_ok=True)
    words = ["record", "-o", capture.path, *flags]
    before_ns = stolen_ns()
    with contextlib.ExitStack() as stack:
        if attach:
            # The kernel's total falls short for a thread that other tests preempt very often.
            target = stack.enter_context(start([*prioritised(sonde).prefix, *command], stdin=-1))
            assert target.stdout.readline() == "ready\n"
            recorder = stack.enter_context(prioritised(sonde).start(*words, "-p", target.pid))
        else:
            target = recorder = stack.enter_context(
                prioritised(sonde).start(*words, "--", *command, stdin=-1))
            assert target.stdout.readline() == "ready\n", recorder.stderr.read()
        wait_until(lambda: recorder.poll() is not None or capture.path.exists())
        if freeze:
            recorder.send_signal(signal.SIGSTOP)
            wait_until(lambda: is_stopped(recorder.pid))
        print(file=target.stdin, flush=True)
        printed = target.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        if attach:
            recorder.send_signal(signal.SIGINT)
        said = recorder.communicate(timeout=60)[1]
        assert recorder.returncode == 0, said
    truth = json.loads(printed)
    total_ns = truth["cpu_ns"] - (truth["before_ns"] if attach else 0)
    facts = capture.info()
    print(parts, truth, facts)
    return Outcome(capture, facts, truth, total_ns, stolen_ns() - before_ns + TICK_NS // 2)


def may_sample_kernel(sonde):
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    return (os.geteuid() == 0 and "setpriv" not in sonde.prefix) or paranoid < 2


@pytest.fixture(params=["root bpf", "root perf", "user perf", "root ptrace", "user denied"])
def sampler(request):
    """A sonde, and the flags that choose its engine and the timer."""
    user, engine = request.param.split()
    sonde = request.getfixturevalue(f"{user}_sonde")
    if engine == "denied":
        return denying(sonde, "perf_event_open,bpf"), []
    sonde.need_sampler(engine)
    return sonde, ["--engine", engine]


def timer(flags):
    return [*flags, "-e", "cpu-clock"] if {"bpf", "perf"} & set(flags) else flags


def random_mix(seed):
    chance = random.Random(seed)
    return {
        "spin": (chance.randint(1, 3), chance.randint(40, 80)),
        "kernel": (chance.randint(0, 2), chance.randint(60, 100)),
        "forks": (1, chance.randint(0, 12)),
        "brief": (1, chance.randint(0, 100)),
        "sleeps": (chance.randint(1, 4), chance.randint(5, 15)),
    }


def check_causes(outcome, mix, sees_kernel):
    """Each cause has about the time that the mix spends that way, and no other has much."""
    truth, facts = outcome.truth, outcome.facts
    kernel_ns = 0 if sees_kernel else truth["kernel"]["cpu_ns"]
    # Whatever the long threads did not use went to children, short threads, or starting them.
    short_ns = outcome.total_ns - truth["spin"]["cpu_ns"] - truth["kernel"]["cpu_ns"]
    threads = sum(count for count, _ in mix.values())
    short_ns += threads * PERIOD_NS * min(os.cpu_count(), 4)
    if facts["engine"] != "ptrace":
        # The kernel splits user and system time by only a few hundred ticks a second.
        slack_ns = 0.15 * outcome.total_ns + outcome.stolen_ns
        assert outcome.unseen("kernel_denied") >= kernel_ns - slack_ns
        assert outcome.unseen("kernel_denied") <= (0 if sees_kernel else kernel_ns + short_ns)
        assert outcome.unseen("thread_ends", "start_and_exit") <= short_ns + slack_ns
        assert outcome.unseen("lost") == pytest.approx(facts["lost"] * PERIOD_NS, abs=5 * PERIOD_NS)
        possible = {"kernel_denied", "thread_ends", "start_and_exit", "lost", "stolen", "throttled"}
    else:
        assert outcome.unseen("thread_ends", "start_and_exit") <= short_ns + outcome.stolen_ns
        assert outcome.unseen("untraced") == outcome.about(0)
        possible = {"thread_ends", "start_and_exit", "late", "bursts", "stop_limit", "untraced"}
    assert {part["cause"] for part in facts["unseen"]} <= possible | {"unexplained"}


def check_thread_time(outcome):
    """The time that the sleeping threads measured is sampled, or is declared as missed."""
    facts, slept_ns = outcome.facts, outcome.truth["sleeps"]["asleep_ns"]
    parts = ["cpu_ns", "waiting_weight", "queued_ns", "stackless_ns"]
    assert sum(facts[key] for key in parts) <= 1.03 * facts["thread_ns"] + outcome.stolen_ns
    found_ns = samples(outcome.capture.stacks("--off-cpu"), "sleeps") * PERIOD_NS
    slack_ns = 0.03 * facts["thread_ns"] + outcome.stolen_ns
    assert found_ns <= slept_ns + slack_ns
    assert found_ns + facts["stackless_ns"] + facts["stopped_ns"] >= slept_ns - slack_ns
    assert found_ns > slept_ns / 2


@pytest.mark.parametrize("wall", [False, True], ids=["cpu", "wall"])
@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
def test_sampled_and_declared_time_make_the_kernels_total(request, sampler, attach, wall):
    sonde, flags = sampler
    mix = random_mix(request.node.name + os.environ.get("SONDE_SEED", ""))
    parts = " ".join(f"{kind}:{threads}:{amount}" for kind, (threads, amount) in mix.items())
    outcome = record_mix(sonde, parts, *([*flags, "--wall"] if wall else timer(flags)),
                         attach=attach)
    facts = outcome.facts
    declared_ns = sum(part["ns"] for part in facts["unseen"])
    assert declared_ns == facts["unseen_ns"]
    assert outcome.running_ns + declared_ns == outcome.about(outcome.total_ns)
    # So that it holds by measurement, and not by subtraction:
    assert outcome.running_ns + declared_ns - outcome.unseen("unexplained") == outcome.about(
        outcome.total_ns)
    assert outcome.running_ns <= outcome.total_ns + outcome.stolen_ns
    check_causes(outcome, mix, facts["engine"] == "ptrace" or may_sample_kernel(sonde))
    if wall:
        check_thread_time(outcome)


@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
def test_time_lost_to_small_buffers_is_attributed_to_them(each_sonde, attach):
    each_sonde.need_perf_events()
    limit = (256 << 10) * len(list(Path("/sys/devices/system/cpu").glob("cpu[0-9]*")))
    outcome = record_mix(under(each_sonde, "prlimit", f"--memlock={limit}"), "spin:2:300",
                         *timer(["--engine", "perf"]), attach=attach, freeze=True)
    # A thread that watches its CPU clock spends a little time in the kernel.
    assert outcome.running_ns + outcome.unseen("lost", "kernel_denied") == outcome.about(
        outcome.total_ns)
    assert outcome.unseen("kernel_denied") < 0.15 * outcome.total_ns
    assert outcome.facts["lost"] > 0 and outcome.facts["unseen_cause"] == "in lost records"


@pytest.mark.parametrize("child", ["zombie", "protected"])
def test_time_from_before_the_attach_is_not_counted_when_a_child_is_reaped(user_sonde, child):
    with scopes.target(user_sonde, user_sonde.compile("record/reaper.c"), child) as reaper:
        before_ns = stolen_ns()
        with scopes.measuring(user_sonde, "record", "--engine", "perf", "-p", reaper.pid):
            print(file=reaper.stdin, flush=True)
            assert reaper.stdout.readline() == "done\n"
    cpu_ns = Capture(user_sonde, user_sonde.folder / "sonde.data").info()["cpu_ns"]
    assert 100 * MS <= cpu_ns < 150 * MS + stolen_ns() - before_ns


def test_processes_that_end_with_their_parents_are_counted_once(sonde):
    """Each shell of a chain works, and starts the next. Then all end at once."""
    link = ('i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; '
            'if [ $1 = 0 ]; then echo ready; read line; else sh -c "$0" "$0" $(($1-1)); fi; :')
    script = 'sh -c "$0" "$0" 15; echo done; read line'
    with scopes.target(sonde, "sh", "-c", script, link) as shell:
        before_ns = stolen_ns()
        with scopes.measuring(sonde, "record", "--engine", "perf", "-p", shell.pid):
            print(file=shell.stdin, flush=True)
            assert shell.stdout.readline() == "done\n"
    cpu_ns = Capture(sonde, sonde.folder / "sonde.data").info()["cpu_ns"]
    assert cpu_ns < 50 * MS + stolen_ns() - before_ns


def test_an_ordinary_user_is_told_how_to_see_time_in_the_kernel(user_sonde):
    if may_sample_kernel(user_sonde):
        pytest.skip("anyone may sample the kernel here")
    dd = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=30", "status=none"]
    capture = user_sonde.record(*dd)
    for said in capture.recording.stderr, user_sonde.run("report", capture.path).stdout:
        said = " ".join(said.split())
        assert re.search(r"% in the kernel, .*\(record as root, or with --engine ptrace\)", said)
        assert "for longer" not in said
    assert user_sonde.record(*dd, flags=["--engine", "ptrace"]).info()["samples"] > 0


def test_top_tells_an_ordinary_user_too(user_sonde):
    if may_sample_kernel(user_sonde):
        pytest.skip("anyone may sample the kernel here")
    user_sonde.need_perf_events()
    with shell_on_terminal(user_sonde) as terminal:
        terminal.type(shlex.join([*user_sonde.prefix, "sh", "-c", "$S top -p $$; :"]) + "\n")
        terminal.expect(rb"all time in the kernel \(run as root, or with --engine ptrace\)")


@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
def test_io_uring_workers_are_named_as_the_cause(sonde, attach):
    if run([sonde.compile("record/mix.c"), "uring:1:1"], status=None).returncode == 77:
        pytest.skip("io_uring is denied")
    outcome = record_mix(sonde, "uring:1:50 spin:1:100", "--engine", "ptrace", attach=attach)
    workers_ns = outcome.total_ns - sum(outcome.truth[kind]["cpu_ns"] for kind in ("uring", "spin"))
    assert outcome.unseen("untraced") == outcome.about(workers_ns, share=0.05)


def test_an_early_detach_is_named_as_the_cause(root_sonde, user_sonde):
    program = root_sonde.compile("record/mix.c")
    program.chmod(0o4755)
    facts = user_sonde.record(program, "spin:1:50", flags=["--engine", "ptrace"]).info()
    assert facts["unseen"][0]["cause"] == "let_go" and facts["unseen"][0]["ns"] > 45 * MS


def test_a_thread_that_execs_is_counted_once(sonde):
    """It takes the first thread's id, some time before the exec is reported."""
    script = """if True:
        import os, threading, time
        def work():
            slow_to_free = b"x" * (200 << 20)
            while time.thread_time() < 0.3:
                pass
            os.execvp("sh", ["sh", "-c", "cat /proc/$$/stat; :"])
        threading.Thread(target=work).start()"""
    before_ns = stolen_ns()
    capture = sonde.record(sys.executable, "-c", script, flags=["--engine", "ptrace"])
    used_ns = sum(map(int, capture.recording.stdout.split()[13:15])) * TICK_NS
    assert capture.info()["cpu_ns"] == pytest.approx(used_ns,
                                                     abs=5 * TICK_NS + stolen_ns() - before_ns)


def test_a_thread_that_only_stops_find_asleep_is_said_to_run_in_bursts(sonde):
    """Its sleeps are so brief that each poll finds it runnable."""
    program = sonde.compile("record/brief_sleeps.c")
    one_cpu = under(sonde, "taskset", "-c", str(min(os.sched_getaffinity(0))))
    for _ in range(3):
        facts = one_cpu.record(program, flags=["--engine", "ptrace"]).info()
        unseen = {part["cause"]: part["ns"] for part in facts["unseen"]}
        assert unseen.get("unexplained", 0) < 0.03 * facts["cpu_ns"], unseen


def test_many_threads_on_one_cpu_are_not_called_too_brief(sonde):
    one_cpu = under(sonde, "taskset", "-c", str(min(os.sched_getaffinity(0))))
    outcome = record_mix(one_cpu, "spin:60:8", "--engine", "ptrace")
    declared_ns = outcome.unseen("late", "stop_limit", "thread_ends")
    assert outcome.running_ns + declared_ns == outcome.about(outcome.total_ns, share=0.05)
    assert outcome.unseen("thread_ends") < outcome.total_ns / 3


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
def test_2000_sleeping_threads_wait_for_all_of_the_recording(sonde, engine):
    sonde.need_sampler(engine)
    with start([sonde.compile("record/mix.c"), "idle:2000"], stdin=-1) as target:
        assert target.stdout.readline() == "ready\n"
        sonde.run("record", "--wall", "--engine", engine, "-p", target.pid, "--duration", 0.3)
    capture = Capture(sonde, sonde.folder / "sonde.data")
    duration_ns = capture.info()["duration_ns"]
    assert duration_ns >= 300 * MS
    assert whole(capture.stacks(), "idle") * PERIOD_NS == pytest.approx(2000 * duration_ns,
                                                                        rel=0.01)


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
def test_threads_take_turns_when_a_round_cannot_poll_them_all(sonde, engine):
    sonde.need_sampler(engine)
    outcome = record_mix(sonde, "sleeps:100:45", "--engine", engine, "--wall", "-F", 10000)
    rows = outcome.capture.report("--by", "thread", "--function", "sleeps", "--all")["rows"]
    assert len(rows) > 90


def test_waits_that_end_unread_are_declared(sonde):
    """With sonde stopped, the threads start, sleep and end without being polled."""
    sonde.need_perf_events()
    outcome = record_mix(sonde, "sleeps:20:20", "--engine", "perf", "--wall", freeze=True)
    waits = sonde.run("export", "--format", "folded", "--off-cpu", outcome.capture.path,
                      status=None)
    assert "sleeps" not in waits.stdout
    assert waits.stdout or "--wall was on, but no wait was sampled" in waits.stderr
    assert outcome.facts["stackless_ns"] >= 0.97 * outcome.truth["sleeps"]["asleep_ns"]
    said = " ".join(sonde.run("info", outcome.capture.path).stdout.split())
    assert "of thread time in waits" in said


def test_replaced_samples_are_counted_and_reported(root_sonde):
    root_sonde.need_perf_events()
    outcome = record_mix(root_sonde, "deep:1:300", "--engine", "perf")
    stacks, facts = outcome.capture.stacks(), outcome.facts
    assert facts["replaced"] == pytest.approx(whole(stacks, "deep"), abs=3)
    assert facts["replaced_in_kernel"] > 0.7 * facts["replaced"] > 50
    said = " ".join(root_sonde.run("report", outcome.capture.path).stdout.split())
    assert "that were in the kernel count as the calling function" in said
    assert "sonde held threads for" in said


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_stops_are_measured_and_kept_to_a_small_share(sonde, engine):
    sonde.need_sampler(engine)
    outcome = record_mix(sonde, "very_deep:1:500", "--engine", engine, "-F", 250)
    # The thread never sleeps of its own accord.
    stopped_ns, facts = outcome.truth["very_deep"]["asleep_ns"], outcome.facts
    assert facts["stopped_ns"] == pytest.approx(stopped_ns, rel=0.3, abs=outcome.stolen_ns)
    assert 0 < stopped_ns < 0.1 * facts["duration_ns"] + outcome.stolen_ns + 20 * MS
    assert whole(outcome.capture.stacks(), "very_deep", "spin") > 50


def test_the_ptrace_timer_counts_the_samples_that_share_a_stop(sonde):
    sonde.need_sampler("ptrace")
    outcome = record_mix(sonde, "very_deep:1:200", "--engine", "ptrace", "-F", 5000)
    stops = len(read(outcome.capture.path)["sample"][1:])
    assert outcome.facts["thinned"] == outcome.facts["samples"] - stops > 0


def test_gvisor_gets_whole_stacks_and_a_true_account(root_sonde):
    need("runsc")
    sandbox = ["runsc", "--network=none", "do"]
    if run([*sandbox, "true"], status=None).returncode:
        pytest.skip("gVisor cannot run here")
    program = root_sonde.compile("record/mix.c")
    # What is written in the sandbox stays there.
    script = """"$0" record -q --wall -o /tmp/mix.data "$1" spin:1:80 sleeps:1:60 >/tmp/truth &&
        tail -1 /tmp/truth && "$0" export --format folded /tmp/mix.data | base64 -w0 && echo &&
        "$0" info --format json /tmp/mix.data"""
    done = run([*sandbox, "env", "LSAN_OPTIONS=detect_leaks=0", "sh", "-c", script,
                root_sonde.binary, program])
    truth, folded, facts = done.stdout.split("\n", 2)
    truth, facts = json.loads(truth), json.loads(facts)
    stacks = [Stack.parse(line) for line in base64.b64decode(folded).decode().splitlines()]
    assert facts["engine"] == "ptrace"
    assert whole(stacks, "run_part", "spin") > 0 and whole(stacks, "run_part", "sleeps") > 0
    running_ns = facts["weight"] - facts["waiting_weight"]
    assert running_ns + facts["unseen_ns"] == pytest.approx(truth["cpu_ns"], rel=0.03,
                                                            abs=10 * TICK_NS)


ENDINGS = {
    "exit 3": ("exited", "the command failed with exit status 3"),
    "exit 139": ("exited", "the command failed with exit status 139"),
    "kill -KILL $$": ("killed", "the command was killed by SIGKILL"),
}


@pytest.mark.parametrize("script", ENDINGS)
def test_every_output_says_that_the_command_failed(sonde, script):
    ending, words = ENDINGS[script]
    busy = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; "
    capture = sonde.record("sh", "-c", busy + script, flags=["--engine", "ptrace"], status=None)
    assert (capture.report()["ending"], capture.report()["failed"]) == (ending, True)
    assert words in capture.recording.stderr
    for command in "report", "info", "export --format svg", "export --format callgrind":
        assert words in " ".join(sonde.run(*command.split(), capture.path).stdout.split()), command


def test_other_endings_are_no_failure(sonde):
    def ending():
        facts = Capture(sonde, sonde.folder / "sonde.data").info()
        assert not facts["failed"]
        (sonde.folder / "sonde.data").unlink()
        return facts["ending"]

    record = ["record", "--engine", "ptrace"]
    assert "the command" not in sonde.run(*record, "true").stderr.split("saved in")[0]
    assert ending() == "exited"
    with sonde.start(*record, "sleep", 60) as recorder:
        wait_until((sonde.folder / "sonde.data").exists)
        os.killpg(recorder.pid, signal.SIGINT)
        assert "the command was interrupted" in recorder.communicate(timeout=60)[1]
    assert ending() == "interrupted"
    with sonde.start(*record, "--duration", 0.01, "cat", stdin=-1) as recorder:
        assert any("the command was still running" in line for line in recorder.stderr)
    assert ending() == "outlived"
    with start(["sleep", "60"]) as target:
        sonde.run(*record, "-p", target.pid, "false", status=1)
    assert ending() == "no_command"


def test_causes_are_summed_and_listed_with_their_remedies(sonde):
    made = Builder().sample("main")
    for cause, ns in (1, 400), (11, 100), (12, 4), (99, 46):
        made.write("unseen", event=1, cause=cause, ns=ns)
    path = made.save(sonde.folder / "made.data", cpu_ns=1000, unseen_ns=550)
    assert ("55.0% of CPU time unseen, so in no function's share: 40.0% in the kernel, which this "
            "user may not sample (record as root, or with --engine ptrace), 10.0% in threads that "
            "ran too briefly to reach their next sample (record with a higher -F), 4.6% unexplained"
            " Self") in " ".join(sonde.run("report", path).stdout.split())
    unseen = Capture(sonde, path).report(path)["unseen"]
    assert [(part["cause"], part["ns"]) for part in unseen] == [
        ("kernel_denied", 800), ("thread_ends", 200), ("unexplained", 92), ("stolen", 8)]
