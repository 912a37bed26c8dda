"""Captures that earlier versions wrote open whole, and say what they said then."""

import json
import re
import shutil

import pytest

from scripts.store_captures import report
from support.harness import ROOT, Stack
from support.synthetic.oprofile_sessions import tool

STORED = ROOT / "tests/stored"


def each(pattern):
    return pytest.mark.parametrize("capture", sorted(STORED.glob(f"*/{pattern}.data")),
                                   ids=lambda path: str(path.relative_to(STORED)))


def without_new_keys(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_keys(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [without_new_keys(*pair) for pair in zip(now, then)]
    return now


def expectations(capture):
    return json.loads(capture.with_suffix(".json").read_text())


@each("*")
def test_it_says_what_it_said(binary, capture):
    for command, then in expectations(capture).items():
        assert then and without_new_keys(report(binary, capture, command), then) == then, command


@each("archive")
def test_an_archive_has_its_source_and_code(sonde, capture):
    listing = sonde.run("annotate", "--source", "--assembly", "count", capture).stdout
    assert "sink += steps;" in listing and " ret" in listing


@each("operf")
def test_a_slice_keeps_its_oprofile_settings(sonde, capture):
    (sonde.folder / "oprofile_data/samples/old").mkdir(parents=True)
    shutil.copy(capture, sonde.folder / "oprofile_data/samples/old")
    stacks = map(Stack.parse, expectations(capture)["export --format folded"])
    heavy = sum(stack.count for stack in stacks if stack.frames[-2:] == ["heavy", "spin"])
    lines = tool(sonde, "opreport", "-cl", "session:old", "/srv/demo").stdout.splitlines()
    assert "Profiling through timer interrupt" in lines
    assert any(re.fullmatch(rf"{heavy} .* heavy", line) for line in lines)
