"""`sonde export --format speedscope`, against speedscope's own schema."""

import collections

import pytest

from support.capture_format import Builder
from support.readers.speedscope import export, validate
from support.synthetic import exact_captures
from support.synthetic.hostile_names import HOSTILE_NAMES, hostile_capture
from support.synthetic.timeline_captures import MS, random_capture, trace_capture, wall_capture
from support.targets.three_to_one import (assert_three_to_one, count_three_to_one,
                                          sample_three_to_one)


@pytest.mark.parametrize("measure", [sample_three_to_one, count_three_to_one])
def test_a_valid_file_has_the_known_three_quarters(sonde, measure):
    _, capture = measure(sonde)
    file = export(sonde, capture.path)
    stacks = [stack for profile in file["profiles"] for stack in profile["stacks"]]
    heavy, light = (sum(weight for stack, weight in stacks if f"main;{name}" in stack)
                    for name in ("heavy", "light"))
    assert_three_to_one(heavy, light, capture)
    validate(file)


def test_stacks_are_in_order_with_neighbours_merged(sonde, folder):
    file = export(sonde, wall_capture(folder / "made.data"))
    [profile] = file["profiles"]
    assert (profile["name"], profile["unit"]) == ("app 10", "nanoseconds")
    assert profile["stacks"] == [("main;parse;peek", 2 * MS), ("main;read;[waiting]", 5 * MS),
                                 ("[truncated];jitted;fault", MS)]
    assert {"name": "parse", "file": "/src/app.c", "line": 7} in file["shared"]["frames"]
    assert "8 samples" in file["name"] and "1 truncated stack" in file["name"]


def test_other_events_are_not_called_time(sonde, folder):
    made = Builder(event="page-faults", unit="faults").sample("main", weight=3)
    file = export(sonde, made.sample("work", weight=9, tid=11, comm="kid").save(folder / "a.data"))
    assert [(each["name"], each["unit"], each["stacks"]) for each in file["profiles"]] == [
        ("app 10 (faults)", "none", [("main", 3)]),
        ("app 10, thread kid 11 (faults)", "none", [("work", 9)])]
    assert file["activeProfileIndex"] == 1


def test_system_calls_are_weighed_as_asked(sonde, folder):
    path = trace_capture(folder / "made.data")
    [counted], [timed] = (export(sonde, path, "--weight", w)["profiles"] for w in ("count", "time"))
    assert (counted["unit"], counted["stacks"][0]) == ("none", ("main;load;openat", 1))
    assert (timed["unit"], timed["stacks"][0]) == ("nanoseconds", ("main;load;openat", MS // 4))


def test_exact_counts_come_heaviest_first(sonde, folder):
    file = export(sonde, exact_captures.calls().save(folder / "made.data"))
    assert file["profiles"][0]["stacks"] == [
        ("main", 6), ("main;fib", 9), ("main;puts", 3), ("main;puts@plt", 2)]


def test_a_renamed_thread_and_a_second_capture_continue_its_profile(sonde, folder):
    first = Builder().sample("a").sample("b", comm="new", process="new").save(folder / "1.data")
    second = Builder().sample("c").save(folder / "2.data")
    [profile] = export(sonde, first, second)["profiles"]
    assert (profile["name"], profile["stacks"]) == ("new 10", [("a", MS), ("b", MS), ("c", MS)])


@pytest.mark.parametrize("seed", range(3))
def test_each_thread_keeps_the_weight_of_each_stack(sonde, folder, seed):
    path, expected = random_capture(folder / "made.data", seed)
    found = collections.Counter()
    for profile in export(sonde, path)["profiles"]:
        for stack, weight in profile["stacks"]:
            found[int(profile["name"].split()[-1]), stack] += weight
    assert found == expected


def test_names_stay_text(sonde, folder):
    file = export(sonde, hostile_capture(folder / "made.data"))
    for number, (name, profile) in enumerate(zip(HOSTILE_NAMES, file["profiles"], strict=True)):
        name = name.replace("\udcff", "\\xff")
        assert profile["stacks"] == [(f"main;{name}", (number + 1) * MS)]
        assert name in profile["name"] and name in file["name"]


def test_an_empty_capture_gives_a_valid_file(sonde, folder):
    validate(export(sonde, Builder().save(folder / "made.data")))
