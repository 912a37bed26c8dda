"""The translator, beside the stepping engine and beside what the programs do natively."""

import json
import platform
import signal

import pytest

import random_program
from harness import Capture, run, samples
from recording import whole

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs are x86-64's")


def follow(sonde, command, *words, status=0, **options):
    done = sonde.run(command, "-o", "test.data", *words, status=status, **options)
    return Capture(sonde, sonde.folder / "test.data", done)


def branches(capture):
    """Each thread's branches, with the threads in the order of their ids."""
    threads = {}
    for line in capture.sonde.run("branches", "-i", capture.path, "-f", "json").stdout.splitlines():
        branch = json.loads(line)
        if "from" in branch:
            threads.setdefault(branch["tid"], []).append(
                (branch["kind"], branch["from"], branch["to"], branch["to_symbol"]))
    return [threads[tid] for tid in sorted(threads)]


def both_engines(sonde, *command, **options):
    sonde.prefix = ("setarch", "-R")
    captures = {}
    for engine in "exact", "step":
        capture = follow(sonde, "branches", "--engine", engine, *command, **options)
        captures[engine] = (capture.recording.stdout, capture.info()["instructions"], branches(capture))
    return captures["exact"], captures["step"]


def assemble(sonde, text):
    (sonde.folder / "random.s").write_text(text)
    run(["gcc", "-static", "-nostdlib", "-o", "random", "random.s"], cwd=sonde.folder)
    return sonde.folder / "random"


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_takes_the_branches_that_stepping_finds(sonde, seed):
    program = assemble(sonde, random_program.program(seed))
    exact, step = both_engines(sonde, program)
    assert exact == step and len(exact[2][0]) > 6
    assert exact[0] == run([program]).stdout


@pytest.mark.parametrize("command", ["branches", "calls"])
@pytest.mark.parametrize("seed", range(4))
def test_signals_at_any_instruction_change_nothing(sonde, command, seed):
    def outcome(timer_us):
        program = assemble(sonde, random_program.program(seed, 30000, timer_us, syscalls=False))
        capture = follow(sonde, command, program)
        handled = {row["symbol"]: row["self"] for row in capture.report("--by", "symbol")["rows"]}
        assert bool(handled.pop("handler", 0)) == bool(handled.pop("restorer", 0)) == bool(timer_us)
        return capture.recording.stdout, handled

    assert outcome(150) == outcome(0)


@pytest.fixture
def quirks(sonde):
    return sonde.compile("exact/quirks.c", "-static")


@pytest.mark.parametrize("mode", ["counts", "signals", "jumps", "switches", "generates", "aligns",
                                  "forks"])
def test_a_quirk_takes_the_branches_that_stepping_finds(sonde, quirks, mode):
    exact, step = both_engines(sonde, quirks, mode, env={"PATH": "/usr/bin"})
    assert exact == step and exact[0] == run([quirks, mode]).stdout


def calls_of(capture):
    return {row["symbol"]: row["calls"] for row in capture.report()["rows"]}


@pytest.mark.parametrize("flags", ["-static", "-no-pie", "-pie -Wl,-z,lazy", "-pie -fno-plt"])
def test_calls_are_the_known_ones(each_sonde, flags):
    capture = follow(each_sonde, "calls", each_sonde.compile("exact/quirks.c", *flags.split()), "counts")
    calls, rows = calls_of(capture), {row["symbol"]: row for row in capture.report()["rows"]}
    assert [calls[name] for name in ("leaf", "tail_caller", "getppid", "fibonacci")] == [107, 7, 5, 177]
    assert rows["fibonacci"]["total"] == rows["fibonacci"]["self"]
    stacks = capture.stacks()
    assert whole(stacks) == capture.info()["instructions"]
    assert samples(stacks, "main", "counts") == rows["counts"]["total"]
    assert samples(stacks, "counts", "tail_caller", "leaf") == rows["leaf"]["self"] * 7 / 107


@pytest.mark.parametrize("mode, callers", [
    ("signals", ["main", "signals", "on_signal"]),
    ("jumps", ["main", "jumps"]),
    ("switches", ["coroutine"]),
])
def test_calls_that_end_unusually_leave_the_right_context(sonde, quirks, mode, callers):
    stacks = follow(sonde, "calls", quirks, mode).stacks()
    leaves = [stack for stack in stacks if stack.holds("leaf")]
    assert leaves and all(s.holds(*callers) and s.frames[-2] == callers[-1] for s in leaves)
    assert all(s.frames[-3:] == ["main", "switches", "fibonacci"] for s in stacks if s.holds("fibonacci"))
    assert whole(stacks) == samples(stacks)


def test_a_crash_is_at_its_native_address(sonde, quirks):
    capture = follow(sonde, "branches", "--last", 5, quirks, "crash", status=128 + signal.SIGSEGV)
    [last] = branches(capture)
    assert len(last) == 5 and (last[-1][0], last[-1][3]) == ("return", "crash")


def test_what_cannot_be_translated_is_named_and_runs_natively(sonde, quirks):
    capture = follow(sonde, "calls", quirks, "uses_gs", status=1)
    assert capture.recording.stdout == "42\n" and capture.info()["gaps"] == 1
    assert "cannot run a use of the gs segment, at 0x" in capture.recording.stderr


def test_every_signal_of_a_storm_is_a_call_with_native_registers(sonde):
    capture = follow(sonde, "calls", sonde.compile("exact/threads.c", "-static"), "storm", 5000)
    assert capture.recording.stdout == "foreign 0, wrong 0, counted 0\n"
    assert f"taken {calls_of(capture)['on_tick']}\n" in capture.recording.stderr


def test_restartable_sequences_stay_atomic(sonde):
    capture = follow(sonde, "calls", sonde.compile("exact/threads.c"), "rseq", 300000)
    assert capture.recording.stdout == "foreign 0, wrong 0, counted 1200000\n"
