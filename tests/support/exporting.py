"""Helps the tests of the commands that convert, annotate and compare captures."""

import pytest

from support.capture_format import Builder, Code
from support.following import follow

# \udcff is written as the byte 0xff.
HOSTILE_NAMES = ['say "hi"', "it's", "a;b", "two\nlines", "</script><script>alert(1)</script>",
                 "]]><b>&amp;", "=SUM(A1)", "bad\udcffbyte", "\x1b[31mred", "back\\slash %s"]


def sample_three_to_one(sonde):
    """Some 1,000 samples of tests/programs/three_to_one.c. Returns the program and the capture."""
    program = sonde.compile("three_to_one.c", "-g")
    return program, sonde.record(program, flags=("-F", 4000))


def count_three_to_one(sonde, command="calls"):
    """The same program, followed exactly through 10 calls of each function."""
    program = sonde.compile("three_to_one.c", "-g", "-static")
    return program, follow(sonde, command, program, 10, 20000)


def assert_three_to_one(heavy, light, capture):
    """A consumer's two amounts, in any unit, have the capture's own ratio and the known one."""
    rows = {row["symbol"]: row["total_weight"] for row in capture.report()["rows"]}
    share = heavy / (heavy + light)
    assert share == pytest.approx(rows["heavy"] / (rows["heavy"] + rows["light"]), abs=0.01)
    assert share == pytest.approx(0.75, abs=0.08)


def hostile_capture(path):
    """Name number N has N + 1 samples, as a function below main, its file and its thread's name."""
    made = Builder(command=" ".join(HOSTILE_NAMES))
    for number, name in enumerate(HOSTILE_NAMES):
        code = Code(name, f"/opt/{name.replace('/', '')}", file=f"{name}.c", declared=1, line=2)
        made.sample(["main", code], number + 1, tid=11 + number, comm=name)
    return made.save(path)
