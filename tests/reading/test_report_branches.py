"""`sonde report` and `info` on traces of branches, whose every figure is known."""

import collections

import pytest

from support.capture_format import BRANCHES, ExactBuilder
from support.harness import Capture
from support.synthetic.exact_captures import LOOP, MAIN, branches, random_trace


def saved(sonde, made):
    return Capture(sonde, made.save(sonde.folder / "sonde.data"))


def test_hot_branches_and_taken_ratios(sonde):
    capture = saved(sonde, branches())
    assert sonde.run("report").stdout.splitlines() == [
        "Command   ./app --fast",
        "Measured  11 branches and 31 instructions in 5.0 ms (exact engine)",
        "Missed    nothing in user space",
        "",
        " Count Share Taken  Kind         From           To",
        "     4 36.4%        call         main app.c:13  puts 0x7000",
        "     4 36.4%        return       puts 0x7006    main app.c:12",
        "     3 27.3% 75.0%  conditional  main app.c:12  app.c:13",
    ]
    expected = dict(
        kind="conditional", from_symbol="main", from_address="0x100e", from_file="/src/app.c",
        to_image="app", to_line=13, count=3, executions=4, taken_percent=75, self=3,
    )
    assert expected.items() <= capture.report()["rows"][2].items()
    assert dict(branches=11, gaps=0, instructions=31).items() <= capture.info().items()


def test_a_long_name_takes_the_place_of_its_file(sonde):
    made, code = ExactBuilder(BRANCHES), LOOP._replace(name="a_function_with_a_longish_name")
    saved(sonde, made.branches([made.run(code, code, "conditional")] * 2))
    assert sonde.run("report").stdout.split()[-2:] == [f"{code.name}:12", "app.c:12"]


def test_instructions_by_run_and_filters(sonde):
    capture = saved(sonde, branches())
    assert sonde.run("report", "--by", "symbol").stdout.splitlines()[4:] == [
        " Instructions Share  Function  Image",
        "           20 64.5%  puts      libc.so.6",
        "           11 35.5%  main      app",
    ]
    assert [row["kind"] for row in capture.report("--function", "puts")["rows"]] == [
        "call", "return"
    ]
    assert "Selected  5 branches and 14 instructions" in sonde.run("report", "-t", "ren*").stdout
    assert [row["count"] for row in capture.report(capture.path)["rows"]] == [8, 8, 6]


def test_excerpts_say_what_they_left_out(sonde):
    made = ExactBuilder(BRANCHES, sample_period=1000)
    loop = made.run(LOOP, LOOP, "conditional", instructions=0)
    for _ in range(2):
        made.branches([loop] * 33, fresh=True, skipped=968)
    capture = saved(sonde, made)
    assert sonde.run("report").stdout.splitlines()[1:3] == [
        "Measured  64 branches in 5.0 ms (exact engine)",
        "Missed    2 gaps, with 1,936 branches left out (--sample 1,000)",
    ]
    # Where an excerpt ends, its last branch was neither seen to be taken nor not to be.
    assert [(row["count"], row["executions"]) for row in capture.report()["rows"]] == [(64, 64)]


def test_a_pause_is_a_gap_but_an_exec_is_not(sonde):
    made = branches().branches([1, 2], fresh=True, process="other")
    assert (saved(sonde, made).info()["gaps"]) == 0
    made = branches().branches([], fresh=True, comm="renamed")
    assert saved(sonde, made.branches([1, 2], fresh=True, comm="renamed")).info()["gaps"] == 1


@pytest.mark.parametrize("seed", range(4))
def test_counts_equal_those_of_the_branches_one_by_one(sonde, seed):
    made, truth = random_trace(seed)
    rows = saved(sonde, made).report()["rows"]
    keys = ("kind", "from_address", "to_address")
    assert {tuple(row[key] for key in keys): row["count"] for row in rows} == collections.Counter(
        (b.kind, hex(b.source), hex(b.target)) for b in truth.branches
    )
    for row in rows:
        if row["kind"] == "conditional":
            assert row["executions"] == row["count"] + truth.crossings[int(row["from_address"], 16)]


@pytest.mark.parametrize("runs", [b"\0\0", b"\2\0", b"\1", b"\1\x80", b"\1\x80\0\0"])
@pytest.mark.parametrize("around", [0, 20])
def test_a_bad_run_id_ends_the_capture(sonde, runs, around):
    made = ExactBuilder(BRANCHES)
    made.branches([made.run(MAIN, MAIN, "jump")] * 4, fresh=True)
    made.write("branches", task=1, runs=b"\1\0" * around + runs + b"\1\0" * around)
    info = saved(sonde, made.branches([1])).info()
    assert info["branches"] == 3 and "has a malformed record" in info["notes"][0]


def test_a_kind_that_does_not_exist_ends_the_capture(sonde):
    made = branches()
    made.write("run", **{"first": 1, "from": 1}, kind=9)
    assert "has a malformed record" in saved(sonde, made).info()["notes"][0]


def test_a_trace_without_branches(sonde):
    saved(sonde, ExactBuilder(BRANCHES))
    assert sonde.run("report").stdout.endswith("There are no branches.\n")
    assert sonde.run("report", "-f", "csv").stdout.startswith("symbol,image,kind,from_symbol")
