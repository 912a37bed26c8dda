"""The reading commands agree with one another, and with the source, on real exact captures."""

import collections
import json
import platform
import re

import pytest

from support.harness import Capture, need, optional_check, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="stepping is too slow")


def record(sonde, command):
    sonde.run(command, "-o", f"{command}.data", "--", sonde.compile("exact/known.c", "-O0", "-g"))
    return Capture(sonde, sonde.folder / f"{command}.data")


def own(capture, *options):
    rows = capture.report(*options)["rows"]
    return {row["symbol"]: row for row in rows if row["image"] == "known"}


def test_calls_reach_the_table_the_tree_and_callgrind_annotate(sonde):
    capture = record(sonde, "calls")
    rows, info = own(capture), capture.info()
    for table in (rows, own(capture, "--tree")):
        counts = [table[name]["calls"] for name in ("main", "fib", "turn", "getppid@plt")]
        assert counts == [1, 1973, 1000, 3]
    assert [r["calls"] for r in capture.report()["rows"] if r["symbol"] == "getppid"] == [3]
    assert rows["fib"]["total"] == rows["fib"]["self"]
    assert sum(row["self"] for row in capture.report()["rows"]) == info["instructions"]
    assert sum(stack.count for stack in capture.stacks()) == info["instructions"]

    sonde.run("export", "-f", "callgrind", "-o", "out", capture.path)
    assert "\njcnd=250/1000 " in (sonde.folder / "out").read_text()
    with optional_check():
        need("callgrind_annotate")
        argv = ["callgrind_annotate", "--auto=no", "--inclusive=yes", "out"]
        shown = run(argv, cwd=sonde.folder).stdout
        for name in ("main", "fib", "turn"):
            assert re.search(rf"(?m)^ *{rows[name]['total']:,} .*known.c:{name}\b", shown)


def test_a_trace_agrees_with_its_report_and_with_the_counts(sonde):
    capture = record(sonde, "branches")
    text = sonde.run("branches", "-i", capture.path, "--format", "json").stdout
    lines, rows = list(map(json.loads, text.splitlines())), capture.report()["rows"]
    assert [line["index"] for line in lines] == list(range(capture.info()["branches"]))

    def ends(branch):
        return tuple(branch[k] for k in "kind from_image from_address to_image to_address".split())

    assert collections.Counter(map(ends, lines)) == {ends(row): row["count"] for row in rows}
    (test,) = [row for row in rows if (row["symbol"], row["kind"]) == ("turn", "conditional")]
    assert (test["count"], test["executions"], test["from_line"]) == (250, 1000, 13)
    by_run, counted = own(capture, "--by", "symbol"), own(record(sonde, "calls"))
    assert all(by_run[name]["self"] == counted[name]["self"] for name in ("main", "fib", "turn"))
