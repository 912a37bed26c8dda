"""`sonde diff --fail-above` passes only on proof. test_diff.py has the regressions."""

import json
import random

import pytest

from support.capture_format import Builder
from support.synthetic import exact_captures, perf_data

MS = 10**6
USUAL = {"main;heavy": 3000, "main;light": 1000}
PASS, REGRESSION, CANNOT_TELL = 0, 1, 3
GAP, THROTTLE = 2, 1


def run_of(stacks=USUAL, times=1, lost=0, losses=None, end=None, **about):
    """Returns a function that saves a capture of `stacks`, each `times` as long."""
    def save(path):
        made = Builder(**about)
        for stack, ms in stacks.items():
            count = round(ms * times)
            made.write("sample", task=made.task(), event=1, stack=made.stack(stack),
                       weight=count * MS, repeats=count - 1)
            made.time_ns += count * MS
        for kind, count in ({0: lost} | (losses or {})).items():
            made.write("loss", kind=kind, count=count)
        return made.save(path, **(end or {}))
    return save


def unseen(ms, seen_ms=4000):
    return dict(cpu_ns=(seen_ms + ms) * MS, unseen_ns=ms * MS)


def check(sonde, *words, limit=5):
    """The exit status, and the kind and the capture of each reason."""
    done = sonde.run("diff", "--fail-above", limit, "-f", "json", *words, status=None)
    gate = json.loads(done.stdout)["gate"]
    assert gate["result"] == {0: "pass", 1: "regression", 3: "cannot_tell"}[done.returncode]
    assert done.stderr.splitlines() == [
        "; ".join(filter(None, [f"sonde: {reason['cause']}", reason["remedy"]]))
        for reason in gate["reasons"]]
    return done.returncode, [(reason["kind"], reason["capture"]) for reason in gate["reasons"]]


@pytest.fixture
def gate(sonde, folder):
    def run(a, b, *options, **limit):
        return check(sonde, a(folder / "a.data"), b(folder / "b.data"), *options, **limit)
    return run


@pytest.mark.parametrize("unfit, kind", [
    (run_of(times=0.2, end=dict(exit_status=139)), "command_failed"),
    (run_of(times=3, end=dict(exit_status=1)), "command_failed"),
    (run_of(end=unseen(5000)), "missed"),
    (run_of(lost=5000), "missed"),
    (run_of(losses={THROTTLE: 3}), "throttled"),
    (run_of({}), "empty"),
])
def test_an_unfit_capture_decides_nothing_whatever_the_drift(gate, unfit, kind):
    assert gate(run_of(), unfit) == (CANNOT_TELL, [(kind, "b")])
    assert gate(unfit, run_of(), "--drift", 50) == (CANNOT_TELL, [(kind, "a")])


def test_growth_that_the_machine_could_explain_passes_only_with_drift(gate):
    slower = run_of(times=1.38)
    assert gate(run_of(), slower) == (CANNOT_TELL, [("drift", None)])
    assert gate(run_of(), slower, "--drift", 50) == (PASS, [])
    assert gate(run_of(), slower, "--drift", 10) == (REGRESSION, [("regression", None)])
    assert gate(run_of(), slower, limit=40) == (PASS, [])
    assert gate(run_of(), run_of(times=1.04)) == gate(slower, run_of()) == (PASS, [])


def test_growth_beyond_the_drift_never_passes_for_want_of_samples(gate):
    for size, status in ((0.1, CANNOT_TELL), (100, REGRESSION)):
        assert gate(run_of(times=size), run_of(times=size * 1.18), "--drift", 15)[0] == status
        assert gate(run_of(times=size), run_of(times=size * 1.12), "--drift", 15)[0] == PASS


def test_what_was_missed_neither_hides_a_regression_nor_makes_one(gate):
    assert gate(run_of(end=unseen(900)), run_of(end=unseen(950))) == (PASS, [])
    assert gate(run_of(end=unseen(100)), run_of(end=unseen(950)))[1] == [("missed", "b")]
    assert gate(run_of(lost=400), run_of(lost=400))[1] == [("missed", "b")]
    assert gate(run_of(times=0.6, lost=1600), run_of(), "--drift", 0)[1] == [("missed", "a")]
    assert gate(run_of(lost=40), run_of(times=2))[0] == REGRESSION


def test_interrupts_prove_no_regression(gate):
    interrupted = USUAL | {"main;heavy;asm_sysvec_reschedule_ipi;schedule": 400}
    assert gate(run_of(), run_of(interrupted)) == (CANNOT_TELL, [("interrupts", "b")])
    assert gate(run_of(), run_of(interrupted), "--drift", 15) == (PASS, [])
    assert gate(run_of(), run_of(interrupted | {"main;light": 2000}))[0] == REGRESSION


def test_too_few_samples_pass_only_a_limit_that_they_can_resolve(gate):
    few = run_of({"main": 20})
    assert gate(few, few) == (CANNOT_TELL, [("few_samples", None)])
    assert gate(few, few, limit=20) == gate(few, run_of({"main": 10})) == (PASS, [])
    # How many samples a function gets is chance, even where the sum of them all is not.
    nearly = run_of(USUAL | {"main;light": 1001})
    assert gate(run_of(), nearly) == (PASS, [])
    assert gate(run_of(), nearly, "--function", "light")[1] == [("few_samples", None)]
    shares = run_of(times=0.05), run_of(USUAL | {"main;light": 1020}, times=0.05)
    assert gate(*shares, "--normalize", "total")[1] == [("few_samples", None)]
    assert gate(run_of(), nearly, "--normalize", "total") == (PASS, [])


def test_chance_rarely_lets_a_regression_just_above_the_limit_pass(gate):
    chance = random.Random(3)

    def sampled(part_ms):
        hits = sum(chance.random() < part_ms / (part_ms + 2000) for _ in range(part_ms + 2000))
        return run_of({"main;part": hits, "main;rest": part_ms + 2000 - hits})

    def results(after_ms):
        return [gate(sampled(1000), sampled(after_ms), "--function", "part", limit=15)[0]
                for _ in range(30)]

    assert results(1160).count(PASS) <= 2 and results(1000).count(PASS) >= 27


def test_unlike_recordings_and_errors_are_no_regression(sonde, gate, folder):
    assert gate(run_of(), run_of(engine="ptrace")) == (CANNOT_TELL, [("engines", None)])
    run_of(event="cycles", unit="cycles")(folder / "b.data")
    for words in ["b.data"], ["absent"], ["a.data", "--function", "x"], ["a.data", "-o/dev/full"]:
        sonde.run("diff", "a.data", *words, status=1)
        sonde.run("diff", "a.data", *words, "--fail-above", 5, status=CANNOT_TELL)


def test_exact_counts_with_a_gap_decide_nothing(gate):
    gapped = exact_captures.calls()
    gapped.write("loss", kind=GAP, count=1)
    assert gate(exact_captures.calls().save, gapped.save) == (CANNOT_TELL, [("gaps", "b")])


def test_a_recording_of_perf_needs_the_users_word_and_must_be_whole(sonde, folder):
    made = perf_data.Recording()
    for time in range(1, 200):
        made.sample(time, 0x10)
    (folder / "whole").write_bytes(bytes(made))
    (folder / "cut").write_bytes(bytes(made)[:-1001])
    sonde.run("import", "cut", "-o", "cut.data")
    assert check(sonde, "whole", "whole")[1] == [("imported", "a"), ("imported", "b")]
    assert check(sonde, "whole", "whole", "--normalize", "none") == (PASS, [])
    assert check(sonde, "whole", "cut.data", "--normalize", "none")[1] == [("cut_short", "b")]


def test_real_runs_that_crash_or_are_stopped_decide_nothing(sonde):
    def record(name, script, *flags, **options):
        loop = "i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done; "
        return sonde.record("sh", "-c", loop + script, flags=("-F", 8000, *flags), output=name,
                            **options).path

    whole = record("whole", "true")
    assert check(sonde, whole, whole) == (PASS, [])
    crashed = record("crashed", "kill -KILL $$", status=137)
    assert check(sonde, whole, crashed) == (CANNOT_TELL, [("command_failed", "b")])
    stopped = record("stopped", "sleep 0.6", "--duration", "0.3")
    assert check(sonde, whole, stopped) == (CANNOT_TELL, [("fixed_time", "b")])
    assert check(sonde, stopped, stopped, "--normalize", "duration", limit=50) == (PASS, [])
