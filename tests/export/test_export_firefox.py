"""`sonde export --format firefox`, as the Firefox Profiler's own command reads it."""

import collections
import json

import pytest

from support.capture_format import Builder
from support.readers.firefox import ask_viewer, export, name_of, rows, totals
from support.synthetic import exact_captures
from support.synthetic.hostile_names import HOSTILE_NAMES, hostile_capture
from support.synthetic.timeline_captures import MS, random_capture, trace_capture, wall_capture
from support.targets.three_to_one import assert_three_to_one, sample_three_to_one


def test_the_viewer_finds_the_known_three_quarters(sonde):
    _, capture = sample_three_to_one(sonde)
    export(sonde, capture.path)
    [found] = map(totals, ask_viewer(sonde, "thread functions"))
    assert_three_to_one(found["heavy"], found["light"], capture)


def test_the_viewer_weighs_exact_counts(sonde, folder):
    export(sonde, exact_captures.calls().save(folder / "made.data"), "--thread", 10)
    [found] = map(totals, ask_viewer(sonde, "thread functions"))
    assert found == {"main": 20, "fib": 9, "puts": 3, "puts@plt": 2}


def test_the_viewer_shows_system_calls_with_their_stacks(sonde, folder):
    export(sonde, trace_capture(folder / "made.data"))
    markers, stack = ask_viewer(sonde, "thread markers", "marker stack m-1")
    found = {kind["markerName"]: kind["topMarkers"][0] for kind in markers["byType"]}
    marker = found["openat"]
    assert (marker["duration"], found["exit_group"]["start"] - marker["start"]) == (0.25, 1.5)
    assert "= -1 ENOENT" in marker["label"]
    assert r'filename: "/etc/\xff</script>"' in marker["label"]
    assert [frame["name"] for frame in stack["stack"]["frames"]] == ["openat", "load", "main"]


def test_the_viewer_loads_an_empty_capture(sonde, folder):
    export(sonde, Builder().save(folder / "made.data"))
    assert "0 samples" in json.dumps(ask_viewer(sonde, "profile meta")[0]["extra"])


def test_waiting_has_its_weight_and_uses_no_cpu(sonde, folder):
    profile = export(sonde, wall_capture(folder / "made.data"))
    [thread] = profile["threads"]
    assert rows(profile, thread) == [
        ("main;parse;peek", 10, 1), ("main;parse;peek", 11, 1), ("main;read;[waiting]", 12, 5),
        ("", 17, 0), ("[truncated];jitted;fault", 29, 1), ("", 30, 0)]
    assert thread["samples"]["threadCPUDelta"] == [0, MS, MS, 0, 0, MS]
    categories = {name_of(profile, frame): profile["meta"]["categories"][category]["name"]
                  for frame, category in enumerate(profile["shared"]["frameTable"]["category"])}
    assert categories == {
        "main": "Program", "parse": "Program", "peek": "Program", "read": "Library",
        "jitted": "Generated", "fault": "Kernel", "[waiting]": "Waiting", "[truncated]": "Other"}
    facts = {entry["label"]: entry["value"] for entry in profile["meta"]["extra"][0]["entries"]}
    assert facts["Missed"].startswith("1 truncated stack")


@pytest.mark.parametrize("seed", range(3))
def test_times_ascend_and_each_stack_keeps_its_weight(sonde, folder, seed):
    path, expected = random_capture(folder / "made.data", seed)
    profile, found = export(sonde, path), collections.Counter()
    for thread in profile["threads"]:
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        for stack, _, weight in rows(profile, thread):
            found[thread["tid"], stack] += round(weight * MS)
    assert +found == expected


def test_names_stay_text(sonde, folder):
    profile = export(sonde, hostile_capture(folder / "made.data"))
    shared = profile["shared"]
    files = {shared["stringArray"][name] for name in shared["sources"]["filename"]}
    for name, thread in zip(HOSTILE_NAMES, profile["threads"], strict=True):
        name = name.replace("\udcff", r"\xff")
        assert (thread["name"], rows(profile, thread)[0][0]) == (name, f"main;{name}")
        assert f"{name}.c" in files
