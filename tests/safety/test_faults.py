"""Each fault under each engine, launched and attached.

docs/reference/faults.md says what should happen.
Trial.finish() checks what all have in common: nothing hangs or crashes, a failure comes with a
remedy, the capture opens, and no file is left over. SONDE_FAULT_ROUNDS=N tries N times as many
moments and limits.
"""

import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest

from support.drivers.faults import CAPTURE, ENGINES, ROUNDS, Scenario, child_of
from support.drivers.record import is_stopped, wait_until
from support.harness import TIMEOUT_S, Sonde, is_sanitized, open_folder
from support.tools.terminal import shell_on_terminal

MIB = 1 << 20
KILLED = 128 + signal.SIGKILL


@pytest.fixture(scope="module")
def program(binary):
    with open_folder() as folder:
        yield Sonde(binary, folder).compile("survivor.c", "-static")


@pytest.fixture(params=[f"{e}, {how}" for e in ENGINES for how in ("launched", "attached")])
def scenario(request, sonde, program):
    engine, how = request.param.split(", ")
    made = Scenario(sonde, program, engine, how == "attached")
    made.need_engine()
    return made


@pytest.fixture
def log_uniform(request):
    """Draws ROUNDS numbers from a range, evenly on a log scale, seeded by the test's name."""
    draw = random.Random(request.node.name).random
    return lambda low, high: [low * (high / low) ** ((i + draw()) / ROUNDS) for i in range(ROUNDS)]


def wait_for_moment(trial, seconds):
    """A positive delay counts from the start of measuring, a negative one from the launch."""
    if seconds > 0:
        trial.wait_for_start()
    time.sleep(abs(seconds))


@pytest.fixture
def moments(log_uniform):
    return [-early for early in log_uniform(0.0005, 0.02)] + log_uniform(0.001, 0.05)


def test_sonde_is_killed(scenario, moments):
    for moment in moments:
        with scenario.trial() as trial:
            wait_for_moment(trial, moment)
            trial.process.kill()
            trial.process.wait()
            trial.finish()
        never_ran = moment < 0 and not trial.output and not scenario.attaches
        assert trial.survived or never_ran
        assert moment < 0 or not trial.is_whole


def test_the_target_is_killed(scenario, moments):
    for moment in moments:
        with scenario.trial() as trial:
            pid = trial.target_pid()
            wait_for_moment(trial, moment)
            os.kill(pid, signal.SIGKILL)
            trial.finish()
        if trial.info:
            assert trial.status == (0 if scenario.attaches else KILLED), trial.said
            assert trial.is_whole and "overwritten" not in trial.said
        elif scenario.attaches:
            assert trial.status == 1 and "there is no process" in trial.said
        else:
            assert trial.status == KILLED and "killed before it could start" in trial.said


def test_the_disk_fills_up(scenario):
    """RLIMIT_FSIZE stands in for a full disk, since it can be set to the byte."""
    with scenario.trial() as trial:
        trial.wait_for_start()
        size = trial.capture.path.stat().st_size
        resource.prlimit(trial.process.pid, resource.RLIMIT_FSIZE, (size + 5, size + 5))
        trial.finish()
    assert trial.survived and trial.status == 1 and not trial.is_whole
    assert trial.said.count(f"cannot write {CAPTURE}: File too large") == 1


def test_the_reader_of_the_capture_closes_its_pipe(scenario):
    reader, writer = os.pipe()
    with scenario.trial(capture=f"/dev/fd/{writer}", pass_fds=[writer]) as trial:
        os.close(writer)
        assert os.read(reader, 1)
        os.close(reader)
        trial.finish()
    assert trial.survived and trial.status == 1 and trial.said.count("Broken pipe") == 1


def check_limit(scenario, option, remedy):
    with scenario.trial(through=("prlimit", option)) as trial:
        trial.wait_for_start()
        trial.finish()
    assert trial.status == 0 or (trial.status == 1 and remedy in trial.said), trial.said
    assert "deleted, replaced" not in trial.said and "reinstall" not in trial.said
    return trial


def test_descriptors_run_out(scenario, log_uniform, monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # LeakSanitizer needs descriptors too
    for limit in log_uniform(4, 12) + log_uniform(12, 48):
        trial = check_limit(scenario, f"--nofile={int(limit)}", "ulimit -n")
        assert trial.survived or not (trial.output or trial.status == 0)


def test_memory_runs_out(scenario, log_uniform):
    if is_sanitized():
        pytest.skip("a sanitizer reserves terabytes")
    for limit in log_uniform(12 * MIB, 600 * MIB):
        trial = check_limit(scenario, f"--as={int(limit)}", "ulimit -v")
        assert trial.survived or not (trial.output or trial.status == 0)


def test_a_storm_of_forks(scenario):
    # Each process costs the exact engines milliseconds.
    count = ROUNDS * (20 if scenario.is_exact else 200)
    with scenario.trial(count) as trial:
        trial.wait_for_start()
        trial.finish()
    assert trial.survived and trial.status == 0 and trial.is_whole
    assert not trial.info["gaps"]


def is_stopped_or_traced(pid):
    return "stop" in Path(f"/proc/{pid}/status").read_text().split("State:")[1].split("\n")[0]


def type_at_launched(scenario, terminal):
    terminal.type(f"{scenario.line} {scenario.program}\n")
    terminal.expect(rb"ready")
    pid = child_of(child_of(terminal.shell))
    terminal.type("\x1a")
    terminal.expect(rb"Stopped")
    wait_until(lambda: is_stopped_or_traced(pid))
    terminal.type("fg\nanyone?\n")
    terminal.expect(rb"ready")
    interrupt(terminal, 130)
    assert not Path(f"/proc/{pid}").exists()


def type_at_attached(scenario, terminal):
    with scenario.target() as target:
        terminal.type(f"{scenario.line} -p {target.pid}\n")
        wait_until((scenario.sonde.folder / CAPTURE).exists)
        terminal.type("\x1a")
        # With a ptrace engine sonde refuses to suspend, since that would block the target.
        is_suspended = b"Stopped" in terminal.expect(rb"Stopped|Ctrl-C detaches from them")
        assert is_suspended == scenario.engine.startswith(("perf", "bpf"))
        for _ in range(2):
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n"
        if is_suspended:
            terminal.type("fg\n")
            wait_until(lambda: not is_stopped(child_of(terminal.shell)))
        interrupt(terminal, 0)
        assert target.communicate(timeout=TIMEOUT_S)[0] == "done\n"


def interrupt(terminal, status):
    terminal.type("\x03")
    terminal.expect(rb"> $")
    terminal.type("echo status $?\n")
    assert terminal.expect(rb"status \d+\r").split()[-1] == b"%d" % status


def test_ctrl_z_and_ctrl_c(scenario):
    with shell_on_terminal(scenario.sonde) as terminal:
        (type_at_attached if scenario.attaches else type_at_launched)(scenario, terminal)
    assert not scenario.capture.info()["cut_short"]
