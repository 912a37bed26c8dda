"""However `sonde calls` or `branches` ends, its target runs on natively."""

import contextlib
import os
import platform
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.drivers.exact import calls_of
from support.drivers.faults import ROUNDS
from support.drivers.record import Live, is_stopped, wait_until
from support.harness import TIMEOUT_S, Capture, need, run, start

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the translator")


def status_of(pid, key):
    return Path(f"/proc/{pid}/status").read_text().split(f"{key}:")[1].split()[0]


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return status_of(pid, "State") == "Z"
    return True


def has_cache(pid):
    return "memfd:sonde" in Path(f"/proc/{pid}/maps").read_text()


class Attached(Live):
    """served.c, with threads that wait and one that checks its results, under sonde."""

    def __init__(self, target, sonde, capture):
        self.process, self.sonde, self.capture = target, sonde, capture
        wait_until(capture.path.exists)
        self.tracer = int(status_of(target.pid, "TracerPid"))

    def check_that_it_runs_on(self):
        wait_until(lambda: has_ended(self.tracer))
        assert status_of(self.process.pid, "TracerPid") == "0" and not has_cache(self.process.pid)
        self.tell(5)
        self.finish()


@contextlib.contextmanager
def attached(sonde, *words):
    capture = Capture(sonde, sonde.folder / "test.data")
    program = sonde.compile("exact/served.c", "-static")
    with start([*sonde.prefix, program, "works"], stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() and target.stdout.readline() == "ready\n"
        with sonde.start(*words, "-o", capture.path, "-p", target.pid) as process:
            yield Attached(target, process, capture)


@pytest.mark.parametrize("words", ["calls", "branches --last 10", "calls --engine step"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSYS])  # the second is a crash
def test_sondes_whole_process_group_is_killed(user_sonde, words, number):
    with attached(user_sonde, *words.split()) as served:
        served.tell(3)
        os.killpg(served.sonde.pid, number)
        served.sonde.communicate(timeout=TIMEOUT_S)  # nothing keeps its pipes open
        served.check_that_it_runs_on()


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGALRM, signal.SIGXCPU,
                                    signal.SIGRTMAX])
def test_any_other_fatal_signal_completes_the_capture(sonde, number):
    with attached(sonde, "calls") as served:
        served.tell(3)
        served.sonde.send_signal(number)
        assert served.sonde.wait(TIMEOUT_S) == 0
        served.check_that_it_runs_on()
    assert calls_of(served.capture)["leaf"] == 4
    assert not served.capture.info()["cut_short"]


@pytest.mark.parametrize("words", ["calls", "record --engine ptrace", "trace --engine ptrace"])
def test_a_fatal_signal_to_sonde_is_not_passed_to_a_command(sonde, words):
    script = "echo ready; read line; echo $line"
    with sonde.start(*words.split(), "-o", "out", "sh", "-c", script,
                     stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGUSR1)
        assert process.wait(TIMEOUT_S) == 128 + signal.SIGUSR1
        assert process.communicate("alive\n", TIMEOUT_S)[0] == "alive\n"


def test_sonde_is_killed_while_the_target_waits_for_it(sonde):
    with attached(sonde, "calls") as served:
        served.sonde.send_signal(signal.SIGSTOP)
        wait_until(lambda: is_stopped(served.sonde.pid))
        tasks = list(Path(f"/proc/{served.process.pid}/task").iterdir())
        wait_until(lambda: status_of(served.tracer, "State") == "S"
                   and any(status_of(task.name, "State") == "t" for task in tasks))
        served.sonde.kill()
        served.check_that_it_runs_on()


def test_the_parent_of_a_vfork_is_detached_once_it_can_be(sonde):
    with attached(sonde, "calls") as served:
        served.tell("v")
        served.sonde.terminate()
        served.sonde.communicate(timeout=TIMEOUT_S)
        served.tell()
        served.check_that_it_runs_on()


@contextlib.contextmanager
def waiting(sonde, mode):
    """Sonde's process, and the id of its target."""
    program = sonde.compile("exact/waits.c", "-static")
    with sonde.start("calls", "-o", "test.data", program, mode, stdin=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        assert process.stdout.readline() == "ready\n"
        yield process, pid


def stop_tracer_at_restart(tracer, pid, draw):
    """An ignored signal takes a waiting thread through four stops, the last as it waits again."""
    for _ in range(300):
        os.kill(tracer, signal.SIGCONT)
        wait_until(lambda: status_of(pid, "State") == status_of(tracer, "State") == "S", 0.001)
        before = int(status_of(pid, "voluntary_ctxt_switches"))
        os.kill(pid, signal.SIGWINCH)
        end = time.perf_counter() + draw.uniform(0, 300e-6)
        while time.perf_counter() < end:
            continue
        os.kill(tracer, signal.SIGSTOP)
        wait_until(lambda: is_stopped(tracer) and status_of(pid, "State") != "R", 0.001)
        if int(status_of(pid, "voluntary_ctxt_switches")) == before + 4:
            return


def test_the_cache_is_unmapped_from_a_thread_that_is_restarting_its_wait(sonde):
    draw = random.Random(1)
    with waiting(sonde, "reads") as (process, pid):
        tracer = int(status_of(pid, "TracerPid"))
        for one in tracer, pid:
            os.sched_setaffinity(one, [min(os.sched_getaffinity(0))])
        for _ in range(8):
            stop_tracer_at_restart(tracer, pid, draw)
            with sonde.start("control", pid, "off") as request:
                time.sleep(0.05)
                os.kill(tracer, signal.SIGCONT)
                assert request.wait(TIMEOUT_S) == 0
            assert not has_cache(pid)
            sonde.run("control", pid, "on")
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "ready\n" and has_cache(pid)


def test_the_cache_is_unmapped_from_a_thread_that_is_slow_to_answer(sonde):
    with waiting(sonde, "sleeps") as (process, pid):
        with sonde.start("control", pid, "off") as request:
            time.sleep(0.5)
            print(file=process.stdin, flush=True)
            assert request.wait(TIMEOUT_S) == 0
        assert process.stdout.readline() == "ready\n" and not has_cache(pid)
        assert process.communicate("\n", TIMEOUT_S)[0] == "ok\n"


def test_a_transfer_that_the_end_cuts_short_is_mentioned(sonde):
    with waiting(sonde, "writes") as (process, pid):
        wait_until(lambda: status_of(pid, "State") == "S")
        process.send_signal(signal.SIGUSR1)
        stdout, stderr = process.communicate(timeout=TIMEOUT_S)
    assert stdout == "ok\n" and "1 thread was blocked halfway through a transfer" in stderr


@pytest.mark.parametrize("arguments, counted", [(["storm", "6000"], 0),
                                                (["rseq", "1000000"], 4000000)])
def test_sonde_is_killed_amid_signals_or_restartable_sequences(sonde, arguments, counted):
    program, capture = sonde.compile("exact/threads.c", "-static"), sonde.folder / "test.data"
    draw = random.Random(1)
    for _ in range(2 * ROUNDS):
        capture.unlink(missing_ok=True)
        with sonde.start("calls", "-o", capture, program, *arguments) as process:
            wait_until(capture.exists)
            time.sleep(draw.uniform(0, 0.1))
            process.kill()
            output = process.communicate(timeout=TIMEOUT_S)[0]
        assert output == f"foreign 0, wrong 0, counted {counted}\n"


def test_the_tracer_has_another_name_and_a_lower_oom_score(user_sonde):
    need("pgrep")
    with attached(user_sonde, "calls") as served:
        for way in ([], ["-f"]):
            found = run(["pgrep", "-s", served.sonde.pid, *way, "sonde"]).stdout
            assert found.split() == [str(served.sonde.pid)]
        scores = [int(Path(f"/proc/{pid}/oom_score").read_text())
                  for pid in (served.sonde.pid, served.tracer)]
        assert scores[0] > scores[1] or Path("/proc/self/oom_score_adj").read_text() == "1000\n"


def test_sigterm_to_the_tracer_detaches_the_target(sonde):
    with attached(sonde, "calls") as served:
        os.kill(served.tracer, signal.SIGTERM)
        assert "tracer process got SIGTERM" in served.sonde.communicate(timeout=TIMEOUT_S)[1]
        assert served.sonde.returncode == 1
        served.check_that_it_runs_on()


def test_a_kill_of_the_tracer_is_explained(sonde):
    with attached(sonde, "calls") as served:
        os.kill(served.tracer, signal.SIGKILL)
        assert "tracer process ended (Killed)" in served.sonde.communicate(timeout=TIMEOUT_S)[1]
        assert served.sonde.returncode == 1 and served.capture.info()["gaps"] == 1
