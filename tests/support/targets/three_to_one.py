"""Measures tests/programs/three_to_one.c, whose heavy() takes three times as long as light()."""

import pytest

from support.drivers.exact import follow


def sample_three_to_one(sonde):
    """Some 1,000 samples of tests/programs/three_to_one.c. Returns the program and the capture."""
    program = sonde.compile("three_to_one.c", "-g")
    return program, sonde.record(program, flags=("-F", 4000))


def count_three_to_one(sonde, command="calls"):
    """The same program, counted by the exact engine, with 10 calls of each function."""
    program = sonde.compile("three_to_one.c", "-g", "-static")
    return program, follow(sonde, command, program, 10, 20000)


def assert_three_to_one(heavy, light, capture):
    """Checks that two amounts, in any unit, have both the capture's ratio and 3:1."""
    rows = {row["symbol"]: row["total_weight"] for row in capture.report()["rows"]}
    share = heavy / (heavy + light)
    assert share == pytest.approx(rows["heavy"] / (rows["heavy"] + rows["light"]), abs=0.01)
    assert share == pytest.approx(0.75, abs=0.08)
