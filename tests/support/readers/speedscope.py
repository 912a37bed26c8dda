"""Exports for speedscope, and checks the result against its schema."""

import json

import pytest

from support.harness import optional_check
from support.tools.npm import npm_file


def export(sonde, *words):
    """Checks what the schema cannot, and gives each profile its `stacks`: (names, weight)."""
    sonde.run("export", "-o", "out.speedscope.json", *words)
    file = json.loads((sonde.folder / "out.speedscope.json").read_text())
    names = dict(enumerate(frame["name"] for frame in file["shared"]["frames"]))
    assert 0 <= file["activeProfileIndex"] < len(file["profiles"])
    for profile in file["profiles"]:
        assert profile["endValue"] - profile["startValue"] == sum(profile["weights"])
        stacks = [";".join(names[frame] for frame in stack) for stack in profile["samples"]]
        profile["stacks"] = list(zip(stacks, profile["weights"], strict=True))
    return file


@optional_check()
def validate(file):
    schema = npm_file("speedscope/dist/release/file-format-schema.json")
    pytest.importorskip("jsonschema").validate(file, json.loads(schema.read_text()))
