"""Reading captures of `sonde calls`, whose every figure is known."""

import os

import pytest

from support.capture_format import CALLS, TRUNCATED, Builder, Code, ExactBuilder
from support.harness import Capture
from support.synthetic.exact_captures import FIB, MAIN, add_counts, branches, calls

FIGURES = {
    "spin": (980, 980, 0),
    "fib": (9, 9, 5),
    "main": (6, 20, 0),
    "puts": (3, 3, 2),
    "puts@plt": (2, 2, 2),
}


def saved(sonde, made, name="sonde.data"):
    return Capture(sonde, made.save(sonde.folder / name))


def figures(capture, *options):
    rows = capture.report(*options)["rows"]
    return {row["symbol"]: (row["self"], row["total"], row["calls"]) for row in rows}


@pytest.fixture
def capture(sonde):
    return saved(sonde, calls())


def body(capture, *options):
    text = capture.sonde.run("report", *options, env=os.environ | {"LC_ALL": "C"}).stdout
    return text.split("\n\n")[1].splitlines()


def test_the_table_has_real_functions_and_no_stubs(capture):
    assert capture.sonde.run("report").stdout.splitlines() == [
        "Command   ./app --fast",
        "Measured  1,000 instructions and 7 calls in 5.0 ms (exact engine)",
        "Missed    nothing in user space",
        "Showing   instructions, without the 0.2% in 1 PLT stub (see --all)",
        "",
        " Self Self% Total Total% Calls  Function  Image",
        "  980 98.0%   980  98.0%     -  spin      app",
        "    9  0.9%     9   0.9%     5  fib       app",
        "    6  0.6%    20   2.0%     -  main      app",
        "    3  0.3%     3   0.3%     2  puts      libc.so.6",
    ]
    assert body(capture, "--all")[-1] == "    2  0.2%     2   0.2%     2  puts@plt  app"
    assert figures(capture) == FIGURES


def test_info(capture):
    expected = dict(instructions=1000, calls=7, branches=0, gaps=0, samples=0, threads=2)
    assert expected.items() <= capture.info().items()


def test_trees_have_calls(capture):
    assert body(capture, "--tree", "-t", "10") == [
        " Self Self% Total Total% Calls  Function    Image",
        "    6 30.0%    20 100.0%     -  main        app",
        "    9 45.0%     9  45.0%     5  |-fib       app",
        "    3 15.0%     3  15.0%     2  |-puts      libc.so.6",
        "    2 10.0%     2  10.0%     2  `-puts@plt  app",
    ]
    assert figures(capture, "--callers", "puts") == {"puts": (3, 3, 2), "main": (3, 3, 2)}


def test_folded_lines_count_instructions(capture):
    assert capture.sonde.run("export").stdout.splitlines() == [
        "app;main 6", "app;main;fib 9", "app;main;puts 3", "app;main;puts@plt 2", "worker;spin 980"
    ]


@pytest.mark.parametrize("options, keys, expected", [
    ("--by image", "image self total", [("app", 997, 1000), ("libc.so.6", 3, 3)]),
    ("--by thread", "tid self", [(11, 980), (10, 20)]),
    ("--by process", "pid self", [(10, 1000)]),
    ("--by line --function fib", "symbol line self", [("small", 2, 5), ("fib", 5, 4)]),
    ("--by address --function small", "address self", [("0x1100", 5)]),
    ("--by line -t worker", "line self total", [(21, 980, 980)]),
    ("--image libc", "symbol self total calls", [("puts", 3, 3, 2), ("main", 0, 3, 0)]),
    ("--function fib", "symbol self total calls", [("fib", 9, 9, 5), ("main", 0, 9, 0)]),
    ("--by branch", "from_line to_line count executions", [(12, 13, 1, 2)]),
])
def test_other_rows_and_filters(capture, options, keys, expected):
    rows = capture.report(*options.split())["rows"]
    assert [tuple(row[key] for key in keys.split()) for row in rows] == expected


def test_dumps_and_captures_add_up_and_a_reset_drops_them(sonde, capture):
    doubled = {name: tuple(2 * n for n in row) for name, row in FIGURES.items()}
    assert figures(capture, capture.path) == doubled
    made = add_counts(calls())
    assert figures(saved(sonde, made, "twice.data")) == doubled

    made = calls().count("cost", frame="early", count=7)
    made.write("reset")
    zeroed = saved(sonde, add_counts(made))
    assert figures(zeroed) == FIGURES and zeroed.info()["instructions"] == 1000
    assert "since they were zeroed" in sonde.run("info").stdout


@pytest.mark.parametrize("stack", [[FIB], [], None], ids=["below", "root", "cut"])
def test_the_table_is_exact_without_contexts(sonde, stack):
    made = ExactBuilder(CALLS).count("cost", frame=MAIN, count=1).count("cost", frame=FIB, count=3)
    made.count("context", stack=[MAIN], instructions=1)
    if stack is not None:
        made.count("context", stack=stack, root=TRUNCATED, calls=2, instructions=3)
    made.count("arc", site=MAIN, callee=FIB, calls=2, inclusive=3)
    made.count("total", function=MAIN, inclusive=4).count("total", function=FIB, inclusive=3)
    capture = saved(sonde, made)
    assert figures(capture) == {"fib": (3, 3, 2), "main": (1, 4, 0)}
    assert [(s.truncated, s.count) for s in capture.stacks()] == [(True, 3), (False, 1)]
    assert "Missed    the outer callers of 3 instructions (75.0%)" in sonde.run("report").stdout


def test_the_parts_of_a_function_enter_its_total_once(sonde):
    whole, part, clone = (Code("f", start=start) for start in (0x100, 0x200, 0x300))
    made = ExactBuilder(CALLS)
    for stack, own, total in [([whole], 1, 11), ([whole, part], 10, 10), ([clone], 100, 100)]:
        made.count("cost", frame=stack[-1], count=own)
        made.count("context", stack=stack, instructions=own)
        made.count("total", function=stack[-1], inclusive=total)
    assert figures(saved(sonde, made)) == {"f": (111, 111, 0)}


def test_huge_counts_stay_exact_and_leave_room_for_names(sonde):
    huge = 2**62 + 1
    made = ExactBuilder(CALLS).count("cost", frame=MAIN, count=huge)
    capture = saved(sonde, made.count("context", stack=[MAIN], instructions=huge))
    assert figures(capture) == {"main": (huge, huge, 0)}
    assert body(capture)[1] == f" {huge:,} 100.0% 100.0%     -  main      app"
    assert body(capture, "--wide")[1].count(f"{huge:,}") == 2


@pytest.mark.parametrize("words, message", [
    ("report --from 1", "the exact counts in sonde.data have no times; drop --from"),
    ("report --by cpu", "have no CPUs"),
    ("report --off-cpu", "have no waiting time"),
    ("report --function small", "that function ran only inlined"),
    ("report --callers small", "no call to 'small' passes the filters"),
    ("report --function fob", "no recorded function matches 'fob'"),
    ("report -t worker --image libc", "nothing passes all the filters"),
    ("report sonde.data sampled", "cannot add the samples of sampled to exact counts"),
    ("report sampled sonde.data", "cannot add the exact counts of sonde.data to samples"),
    ("report sonde.data branches", "cannot add the branches of branches to exact counts"),
    ("report --by branch sampled", "this capture has no branches"),
    ("report --tree branches", "has no stacks to make a tree of; record with `sonde calls`"),
    ("export -f callgrind branches", "record with `sonde calls`"),
])
def test_what_a_capture_cannot_answer(sonde, capture, words, message):
    saved(sonde, Builder("instructions", "instructions").sample("main"), "sampled")
    saved(sonde, branches(), "branches")
    assert message in sonde.run(*words.split(), status=1).stderr


def test_a_capture_without_counts(sonde):
    capture = saved(sonde, ExactBuilder(CALLS))
    assert body(capture) == ["No instructions were counted."] and figures(capture) == {}
