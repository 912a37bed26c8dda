"""Hardware branch records: the joiner on a simulated ring, and the commands on this machine."""

import json
import os
import platform
import re

import pytest

from support.harness import BINARY, Capture, Sonde, open_folder, run

RING = BINARY.parent / "tests/unit/engine/lbr_ring"
DEPTHS = [4, 8, 16, 32]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the translator")


@pytest.fixture(scope="module")
def traces(binary):
    """One with the varied branches of the loader and ls, and one that is mostly a short loop."""
    with open_folder() as folder:
        sonde = Sonde(binary, folder)
        sonde.run("branches", "-o", "varied", "--", "ls", "-l", "/")
        sonde.run("branches", "-o", "loop", "--", sonde.compile("optimise/split.c"), "20000")
        yield {name: folder / name for name in ("varied", "loop")}


def play(trace, depth, *, period=0, index=True, skid=0, hidden=0, odds=0, seed=1, output=()):
    """The simulator itself fails if a joined sequence never ran, or if a loss is not marked."""
    if not RING.is_file():
        pytest.skip(f"{RING} is not built")
    argv = [RING, trace, depth, period, int(index), skid, hidden, odds, seed, *output]
    return json.loads(run(argv).stdout)


@pytest.mark.parametrize("name", ["varied", "loop"])
@pytest.mark.parametrize("depth", DEPTHS)
def test_with_an_index_and_little_skid_only_the_start_is_lost(traces, name, depth):
    result = play(traces[name], depth, skid=depth // 4)
    assert result["gaps"] <= 3
    assert result["branches"] - result["kept"] <= depth


@pytest.mark.parametrize("name", ["varied", "loop"])
@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("index", [True, False])
def test_what_is_kept_is_true_and_every_loss_is_marked(traces, name, depth, index):
    for seed, (skid, odds) in enumerate([(0, 0), (depth // 4, 20), (3 * depth, 0), (depth, 5)]):
        result = play(traces[name], depth, index=index, skid=skid, hidden=depth // 4,
                      odds=odds, seed=seed)
        assert result["gaps"] and result["kept"] > result["branches"] / 4


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("laps", [2, 3])
def test_a_loop_that_laps_the_ring_is_not_taken_for_a_standstill(traces, depth, laps):
    result = play(traces["loop"], depth, period=laps * depth)
    assert result["kept"] == pytest.approx(result["branches"] / laps, abs=2 * depth)
    assert result["gaps"] == pytest.approx(result["kept"] / depth, abs=2)


def test_the_reading_commands_show_each_gap(sonde, traces):
    capture = Capture(sonde, sonde.folder / "sonde.data")
    result = play(traces["loop"], 16, skid=8, hidden=4, odds=50, output=[capture.path])
    info = capture.info()
    assert (info["branches"], info["skipped_branches"]) == (result["kept"], result["skipped"])
    assert info["gaps"] in (result["gaps"], result["gaps"] + 1)  # it may start with one
    report = sonde.run("report").stdout
    assert "gaps" in report and "exact" not in report.lower()


def test_exports_of_joined_records_have_only_true_ranges(sonde, traces):
    play(traces["loop"], 16, skid=8, hidden=4, odds=50, output=[sonde.folder / "sonde.data"])

    def counts(path):
        lines = sonde.run("export", "-f", "bolt", path).stdout.splitlines()
        return {tuple(line.split()[:3]): int(line.split()[3]) for line in lines}

    truth, joined = counts(traces["loop"]), counts("sonde.data")
    assert all(count <= truth[line] for line, count in joined.items())
    assert all(joined[line] > count / 2 for line, count in truth.items() if count > 1000)


@pytest.mark.parametrize("words", [("record", "-b"), ("record", "-j", "any_call,u"),
                                   ("branches", "--engine", "lbr")])
def test_without_hardware_the_refusal_names_a_command_that_works(each_sonde, words):
    if not each_sonde.lacks("branch-records"):
        pytest.skip("this machine has branch records")
    refusal = each_sonde.run(*words, "--", "echo", "ran", status=None)
    assert refusal.returncode and not refusal.stdout and "no branch records: " in refusal.stderr
    advice = refusal.stderr.split("`")[1].split()
    assert each_sonde.run(*advice[1:-1], "echo", "ran").stdout == "ran\n"
    assert Capture(each_sonde, each_sonde.folder / "sonde.data").info()["engine"] == "exact"


@pytest.mark.parametrize("words", [("--engine", "lbr"), ("--sample", "10007")])
def test_the_engine_runs_on_a_mock(each_sonde, words):
    each_sonde.need_perf_events()
    mock = each_sonde.compile("optimise/mock_lbr.c", "-shared", "-fPIC")
    asan = f"{os.environ['ASAN_OPTIONS']}:verify_asan_link_order=0"
    program = each_sonde.compile("optimise/split.c")
    done = each_sonde.run("branches", *words, "--", program, 20_000_000,
                          env=os.environ | {"LD_PRELOAD": str(mock), "ASAN_OPTIONS": asan})
    assert done.stdout == run([program, 20_000_000]).stdout
    info = Capture(each_sonde, each_sonde.folder / "sonde.data").info()
    assert info["engine"] == "lbr" and info["gaps"] > 10
    for text in done.stderr, each_sonde.run("report").stdout:
        kept = re.search(r"never complete: these keep (\d+) of \d+", " ".join(text.split()))
        assert int(kept[1]) == info["branches"]


def test_on_hardware(sonde):
    sonde.need_facility("branch-records")
    program = sonde.compile("optimise/split.c")
    for words in ("record", "-b"), ("branches", "--engine", "lbr"), ("branches", "--sample", 10007):
        sonde.run(*words, "--", program, 50_000_000)
        text = sonde.run("branches", "-i", "sonde.data", "--kind", "call", "-n", 10000).stdout
        assert text.count("often") / text.count("seldom") == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize("words, message", [
    (("record", "-j", "any,calls"), "unknown branch filter 'calls'"),
    (("record", "-b", "--wall"), "drop -b"),
    (("record", "-b", "--engine", "ptrace"), "drop -b"),
    (("record", "-b", "-e", "page-faults"), "only with hardware events"),
    (("branches", "--engine", "lbr", "--last", "5"), "--last takes the exact engine"),
    (("calls", "--engine", "lbr"), "takes the exact engine"),
])
def test_what_hardware_cannot_do(sonde, words, message):
    result = sonde.run(*words, "--", "true", status=None)
    assert result.returncode and message in result.stderr
