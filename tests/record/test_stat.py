"""`sonde stat`."""

import json

import pytest

from support.drivers.record import denying
from support.drivers.scopes import (LONG_MS, PAGES, cgroup, finish, hybrid, measuring, target,
                                    two_cpus, with_pmus)
from support.harness import Sonde, open_folder

JSON = ("stat", "--format", "json", "-o", "counts.json")


@pytest.fixture(scope="module")
def crowd(binary):
    with open_folder() as folder:
        yield Sonde(binary, folder).compile("scopes/crowd.c")


def result(sonde):
    counts = json.loads((sonde.folder / "counts.json").read_text())
    return counts, {event["event"]: event for event in counts["events"]}


def count(sonde, events, *command):
    sonde.need_perf_events()
    sonde.run(*JSON, "-e", events, "--", *command, input="\n")
    return result(sonde)[1]


def test_counts_are_those_of_the_command_and_its_children(each_sonde, crowd):
    events = count(each_sonde, "page-faults,page-faults:u", "sh", "-c", f"{crowd} faults; true")
    for event in events.values():
        assert PAGES < event["count"] < PAGES + 1000
        assert (event["source"], event["scaled"]) == ("perf", False)
    clock = count(each_sonde, "task-clock", crowd, "family", LONG_MS)["task-clock"]
    assert clock["count"] == pytest.approx(2e6 * LONG_MS, rel=0.2)
    assert clock["unit"] == "nanoseconds"


def test_the_command_keeps_its_output_and_status(sonde):
    done = sonde.run("stat", "sh", "-c", "echo out; exit 7", status=7)
    assert done.stdout == "out\n"
    rows = done.stderr.split("\n\n")[1]
    assert all(name in rows for name in ("ms  task-clock", "page-faults", "cycles"))
    assert "Command" not in sonde.run("stat", "./absent", status=127).stderr


def test_an_output_that_cannot_be_written_stops_the_start(sonde):
    assert "cannot write" in sonde.run("stat", "-o", "no/file", "touch", "ran", status=1).stderr
    assert not (sonde.folder / "ran").exists()


def test_an_unsupported_event_has_a_reason_and_stops_no_other(sonde):
    events = count(sonde, "software/config=999/,faults", "true")
    absent = events["software/config=999/"]
    assert (absent["supported"], absent["count"]) == (False, None)
    assert absent["reason"] == "is unsupported by this kernel"
    assert events["faults"]["count"] > 0


def test_an_ordinary_user_gets_no_false_zero(user_sonde):
    events = count(user_sonde, "cs,migrations,faults", "sleep", "0.01")
    assert events["cs"]["count"] > 0
    assert events["faults"]["user_only"] == bool(user_sonde.lacks("kernel-samples"))
    if events["faults"]["user_only"]:
        assert events["cs"]["source"] == "rusage"
        assert "kernel.perf_event_paranoid" in events["migrations"]["reason"]


def test_without_perf_events_the_kernels_usage_figures_stand_in(sonde, crowd):
    events = count(denying(sonde, "perf_event_open"), "faults,task-clock,cycles", crowd, "faults")
    assert PAGES < events["faults"]["count"] < PAGES + 1000
    assert events["faults"]["source"] == events["task-clock"]["source"] == "rusage"
    assert "seccomp" in events["cycles"]["reason"]


def test_a_live_process_is_counted_exactly(each_sonde, crowd):
    with target(each_sonde, crowd, "faults") as process:
        with measuring(each_sonde, *JSON, "-e", "faults:u", "-p", process.pid):
            finish(process)
    assert PAGES <= result(each_sonde)[1]["faults:u"]["count"] < PAGES + 50


def test_threads_that_start_during_the_attach_count_once(sonde, crowd):
    with target(sonde, crowd, "growing") as process:
        with measuring(sonde, *JSON, "-e", "faults:u", "-p", process.pid):
            threads = int(finish(process))
    counts, events = result(sonde)
    # A thread that starts after the attach faults in its stack too.
    assert 4 * (threads - counts["missed_threads"]) <= events["faults:u"]["count"] < 7 * threads


def test_a_cgroup_is_counted(root_sonde, crowd):
    with cgroup() as group, target(root_sonde, crowd, "faults") as member:
        (group / "cgroup.procs").write_text(str(member.pid))
        with measuring(root_sonde, *JSON, "-e", "faults:u", "--cgroup", group):
            root_sonde.run("stat", crowd, "faults", input="\n")
            finish(member)
    assert PAGES <= result(root_sonde)[1]["faults:u"]["count"] < PAGES + 50


def test_a_hybrid_cpu_has_one_count_for_both_kinds_of_core(root_sonde, crowd):
    big, little = two_cpus()
    script = f"taskset -c {big} {crowd} faults; echo | taskset -c {little} {crowd} faults"
    events = count(hybrid(root_sonde), "touches,cpu_atom/touches/,faults", "sh", "-c", script)
    assert events["touches"]["count"] == events["faults"]["count"] > 2 * PAGES
    assert PAGES < events["cpu_atom/touches/"]["count"] < PAGES + 1000


def test_a_pmus_unit_and_scale_are_applied(root_sonde, crowd):
    files = {"meter/type": 1, "meter/events/memory": "config=2"}
    files |= {"meter/events/memory.scale": "1e-3", "meter/events/memory.unit": "kilopages"}
    root_sonde.need_perf_events()
    done = with_pmus(root_sonde, files).run("stat", "-e", "memory", crowd, "faults", input="\n")
    value, unit, name = done.stderr.splitlines()[-1].split()
    assert (float(value), unit, name) == (pytest.approx(6.5, abs=0.3), "kilopages", "memory")
