"""A real session of tests/programs/three_to_one.c, built as `demo` from src/demo.c."""

import re

import pytest

from support.drivers.annotate import BEFORE, write_source
from support.harness import PROGRAMS

SLICE = "oprofile_data/samples/first/a.data"


def build_demo(sonde, *flags):
    source = sonde.folder / "src/demo.c"
    if not source.exists():
        write_source(source, (PROGRAMS / "three_to_one.c").read_bytes())
        assert source.stat().st_mtime == BEFORE
    return sonde.compile(source, "-g", *flags)


def record_demo(sonde, *arguments):
    (sonde.folder / SLICE).parent.mkdir(parents=True, exist_ok=True)
    return sonde.record("./demo", *arguments, flags=("-F", 4000), output=SLICE)


def totals(listing):
    """The counts of the symbols in opannotate's output."""
    return {name: int(count) for name, count in re.findall(r"/\* (\S+) total: +(\d+)", listing)}


def assert_known_split(counts):
    assert counts["heavy"] / (counts["heavy"] + counts["light"]) == pytest.approx(0.75, abs=0.08)
