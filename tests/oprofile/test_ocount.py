"""`ocount`. Its whole-machine modes and real counters are tested in guests/test_operf.py."""

import contextlib
import os
import re
import signal
from subprocess import PIPE

import pytest

from support.drivers.record import denying
from support.drivers.scopes import PAGES, finish, target
from support.harness import Sonde, open_folder

FAULTS = ("-e", "PAGE_FAULTS")


@pytest.fixture(scope="module")
def crowd(binary):
    with open_folder() as folder:
        yield Sonde(binary, folder).compile("scopes/crowd.c")


def ocount(sonde, *words, **options):
    sonde.need_perf_events()
    return sonde.run("ocount", *words, **options)


def rows(text):
    return [line.split(",") for line in text.splitlines()]


@contextlib.contextmanager
def attached(sonde, *words):
    sonde.need_perf_events()
    with sonde.start("ocount", *words) as process:
        assert any(f"kill -SIGINT {process.pid}" in line for line in process.stderr)
        yield process


def test_the_table_has_oprofiles_layout(each_sonde, crowd):
    done = ocount(each_sonde, "-e", "page_faults:0:0:1,TIMER", crowd, "faults", input="\n")
    table = re.fullmatch(
        r"ready\n\nEvents were actively counted for (?:\d+ nanoseconds|\d+\.\d seconds)\.\n"
        rf"Event counts \(actual\) for {crowd}:\n"
        r"\tEvent {22}Count {20}% time counted\n"
        r"\tPAGE_FAULTS:0x0:0:1 {8}(\d,\d{3}) {20}100\.00\n"
        r"\tTIMER {22}[\d, ]{25}100\.00\n", done.stdout)
    assert PAGES < int(table[1].replace(",", "")) < PAGES + 1000


def test_without_counters_a_clock_stands_in_under_its_own_name(sonde, crowd):
    done = ocount(denying(sonde, "perf_event_open"), "-bf", "counts", crowd, "family", input="\n")
    assert done.stderr.startswith("Using TIMER in place of cycles: ")
    assert "TIMER counts nanoseconds of CPU time" in done.stderr and "getrusage" in done.stderr
    ((name, count, percent),) = rows((sonde.folder / "counts").read_text())
    assert (name, percent) == ("TIMER", "100.00") and int(count) > 150e6


def test_no_clock_stands_in_for_another_event(sonde):
    done = ocount(denying(sonde, "perf_event_open"), "-e", "LLC_MISSES", "touch", "ran", status=1)
    assert done.stderr.startswith("ocount error: LLC_MISSES ")
    assert not (sonde.folder / "ran").exists()


def test_a_command_that_fails_gives_0_and_one_that_cannot_run_gives_1(sonde):
    assert "PAGE_FAULTS," in ocount(sonde, "-b", *FAULTS, "sh", "-c", "exit 7").stdout
    assert not ocount(sonde, *FAULTS, "./absent", status=1).stdout
    assert "cannot write" in ocount(sonde, "-f", "no/file", "touch", "ran", status=1).stderr
    assert not (sonde.folder / "ran").exists()


def test_a_programs_name_stays_text(sonde):
    (sonde.folder / "a\n\x1b\udcff").write_text("#!/bin/sh\n")
    (sonde.folder / "a\n\x1b\udcff").chmod(0o755)
    done = ocount(sonde, *FAULTS, "a\n\x1b\udcff", env=os.environ | {"PATH": str(sonde.folder)})
    assert rf"for {sonde.folder}/a\x0a\x1b\xff:" in done.stdout


def test_each_thread_gets_its_row(each_sonde, crowd):
    with target(each_sonde, crowd, "pair") as pair:
        tids = sorted(map(int, os.listdir(f"/proc/{pair.pid}/task")))
        with attached(each_sonde, "-bt", "-e", "TIMER", "-p", pair.pid) as process:
            finish(pair)
            counts = {int(tid): int(count) for tid, _, count, _ in rows(finish(process, None))}
    assert list(counts) == tids
    assert counts.pop(pair.pid) < 50e6 < min(counts.values())


@pytest.mark.parametrize("option, subject, sees_child", [("-p", "process", True),
                                                         ("-r", "thread", False)])
def test_only_a_process_list_covers_children(sonde, crowd, option, subject, sees_child):
    script = f"echo ready; read line; echo | {crowd} faults >/dev/null; echo ready; read line"
    with target(sonde, "sh", "-c", script) as shell:
        with attached(sonde, *FAULTS, "-t", option, shell.pid) as process:
            print(file=shell.stdin, flush=True)
            assert shell.stdout.readline() == "ready\n"
            process.send_signal(signal.SIGINT)
            *_, heading, titles, row = finish(process, None).splitlines()
    assert heading == f"Event counts (actual) for {subject} list {shell.pid}:"
    assert titles == f"\t{'Event':19}{'Task ID':10}{'Count':25}% time counted"
    assert row[20:30] == f"{shell.pid:<10}"
    assert (int(row[30:55].replace(",", "")) > PAGES) == sees_child


def test_intervals_are_zeroed_and_add_up(sonde, crowd):
    script = f"echo | {crowd} faults >/dev/null; read line"
    sonde.need_perf_events()
    with sonde.start("ocount", "-bi", "100", *FAULTS, "sh", "-c", script, stdin=PIPE) as process:
        counts = []
        while sum(counts) < PAGES or counts[-1]:
            assert re.fullmatch(r"timestamp,\d+\.\d\n", process.stdout.readline())
            counts.append(int(process.stdout.readline().split(",")[1]))
        finish(process)
    assert sum(counts) < PAGES + 1000


def test_it_ends_after_so_many_intervals(sonde, crowd):
    with target(sonde, crowd, "faults") as idle:
        done = ocount(sonde, "--time-interval=1:2", *FAULTS, "-p", idle.pid)
    assert done.stdout.count("Current time (seconds since epoch): ") == 2


@pytest.mark.parametrize("words, complaint", [
    ("", "give one thing to measure"),
    ("-t true", "--separate-thread needs"),
    ("-c true", "--separate-cpu needs"),
    ("-i 100:0 true", "--time-interval"),
    ("-e INST_RETIRED:100000 true", "Invalid unit mask 0x186a0 for event INST_RETIRED"),
    ("-e PAGE_FAULTS,page_faults true", "All events must be distinct."),
])
def test_bad_usage_gives_1(sonde, words, complaint):
    assert complaint in sonde.run("ocount", *words.split(), status=1).stderr
