"""`operf`. Its whole-machine mode and real counters are tested in guests/test_operf.py."""

import re
import signal

import pytest

from support import capture_format
from support.drivers.record import denying, under, whole
from support.drivers.scopes import PAGES, finish, target
from support.harness import Capture, Sonde, open_folder, samples


@pytest.fixture(scope="module")
def programs(binary):
    with open_folder() as folder:
        for source in ("three_to_one.c", "scopes/crowd.c"):
            Sonde(binary, folder).compile(source)
        yield folder


def slices(sonde, session="current", data="oprofile_data"):
    paths = (sonde.folder / data / "samples" / session).glob("*")
    return [Capture(sonde, path) for path in sorted(paths)]


def settings(capture):
    return {row["name"]: row["value"] for row in capture_format.read(capture.path)["setting"][1:]}


def statistics(sonde):
    log = (sonde.folder / "oprofile_data/samples/operf.log").read_text()
    assert re.search("(?s)Profiling started at .*stopped at .*-- OProfile/operf Statistics --", log)
    return {name: int(value) for name, value in re.findall(r"^Nr\. (.*): (\d+)$", log, re.M)}


def operf(sonde, *words, **options):
    sonde.need_perf_events()
    return sonde.run("operf", *words, **options)


def test_a_known_split_is_recorded_with_whole_stacks(each_sonde, programs):
    done = operf(each_sonde, "-e", "TIMER:4000", programs / "three_to_one", "1000", "50000")
    assert done.stderr.startswith("Using timer interrupt at 4000 Hz.\noperf: Profiler started\n")
    assert done.stderr.endswith("\n\nProfiling done.\n") and "error" not in done.stderr
    (capture,) = slices(each_sonde)
    stacks = capture.stacks()
    heavy, light = whole(stacks, "main", "heavy"), whole(stacks, "main", "light")
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.1)
    assert settings(capture)["CHOSEN_EVENTS_0"] == "TIMER"
    counts = statistics(each_sonde)
    assert counts["non-backtrace samples"] == samples(stacks)
    assert counts["kernel samples"] == sum(
        stack.count for stack in stacks if stack.frames[-1].endswith("_[k]"))
    assert capture.path.stat().st_mode & 0o077 == 0


def test_without_perf_events_the_default_is_a_timer_and_is_stored_as_one(sonde, programs):
    done = operf(denying(sonde, "perf_event_open"), programs / "three_to_one", "200")
    assert done.stderr.startswith("Using default event: CPU_CLK_UNHALTED:100000:0:1:1\n"
                                  "Using timer interrupt at 999 Hz in place of CPU_CLK_UNHALTED: ")
    assert "operf: using the ptrace timer" in done.stderr
    (capture,) = slices(sonde)
    assert settings(capture)["CHOSEN_EVENTS_0"] == "TIMER"
    assert whole(capture.stacks(), "main", "heavy") > 0


@pytest.mark.parametrize("events", ["CYCLES:100000,TIMER", "TIMER,CYCLES:100000"])
def test_cycles_beside_the_timer_that_stands_in_for_them_are_explained(sonde, events):
    done = operf(denying(sonde, "perf_event_open"), "-e", events, "true", status=1)
    assert "must be distinct. Cycles cannot be counted here, so they are TIMER too" in done.stderr


def test_no_timer_stands_in_for_a_cache_event(sonde):
    locked = denying(sonde, "perf_event_open")
    done = operf(locked, "-e", "L2_RQSTS:1000:0xf1", "touch", "ran", status=1)
    assert done.stderr.startswith("operf error: L2_RQSTS is out of reach, as ")
    assert not (sonde.folder / "ran").exists() and not (sonde.folder / "oprofile_data").exists()


def test_each_event_is_stored_in_its_order_with_the_setup(sonde, programs):
    done = operf(sonde, "-gtcl", "-V", "all", "-k", programs / "crowd", "--events",
                 "timer,page_faults:01000:0:0:1", programs / "crowd", "faults", input="\n")
    assert "--lazy-conversion is obsolete" in done.stderr and "Nr. kernel samples" in done.stderr
    (capture,) = slices(sonde)
    assert settings(capture).items() >= {
        "NR_CHOSEN": "2", "CHOSEN_EVENTS_0": "TIMER", "CHOSEN_EVENTS_1": "PAGE_FAULTS:512:0:0:1",
        "SEPARATE_LIB": "1", "SEPARATE_KERNEL": "1", "SEPARATE_THREAD": "1", "SEPARATE_CPU": "1",
        "CALLGRAPH": "0", "VMLINUX": str(programs / "crowd")}.items()
    events = capture_format.read(capture.path)["event"][1:]
    assert [event["name"] for event in events] == ["cpu-clock", "page-faults:u"]
    touches = samples(capture.stacks("-e", "page-faults:u"), "touch")
    assert touches == pytest.approx(PAGES / 512, abs=4)


def commands(sonde, session):
    return [capture.info()["command"] for capture in slices(sonde, session)]


def test_current_becomes_previous_unless_appended_to(sonde):
    for words in ("true 1", "true 2", "true 3", "--append true 4"):
        operf(sonde, *words.split())
    assert commands(sonde, "previous") == ["true 2"]
    assert commands(sonde, "current") == ["true 3", "true 4"]


def test_a_failed_start_loses_nothing(sonde):
    operf(sonde, "true", "1")
    operf(sonde, "true", "2")
    before = sorted(sonde.folder.rglob("*"))
    for words in ("./absent", "-p 2147483647", "-e NOPE:1 true", "-k absent true"):
        assert "operf error: " in operf(sonde, *words.split(), status=1).stderr
    assert sorted(sonde.folder.rglob("*")) == before


def test_a_previous_session_that_cannot_go_keeps_the_current_one(sonde):
    operf(sonde, "true", "1")
    (sonde.folder / "oprofile_data/samples/previous/mine").mkdir(parents=True)
    assert "move away what is not sonde's" in operf(sonde, "true", "2", status=2).stderr
    assert commands(sonde, "current") == ["true 1"]


def test_a_command_that_fails_gives_1_and_keeps_its_samples(sonde):
    done = operf(under(sonde, "env", f"HOME={sonde.folder}"), "--session-dir=~/a/b",
                 "sh", "-c", "echo out; exit 7", status=1)
    assert done.stdout == "out\n" and "sh ended with status 7" in done.stderr
    assert len(slices(sonde, data="a/b")) == 1


def test_sigint_ends_an_attach_even_in_a_scripts_background_job(each_sonde, programs):
    each_sonde.need_perf_events()
    background = under(each_sonde, "sh", "-c", 'trap "" INT; exec "$@"', "sh")
    script = f"echo ready; read line; {programs}/three_to_one 100; echo ready; read line"
    with target(each_sonde, "sh", "-c", script) as shell:
        with background.start("operf", "--pid", shell.pid) as process:
            assert process.stdout.readline() == (
                f"operf: Press Ctl-c or 'kill -SIGINT {process.pid}' to stop profiling\n")
            assert "already recording" in operf(each_sonde, "true", status=1).stderr
            print(file=shell.stdin, flush=True)
            assert shell.stdout.readline() == "ready\n"
            process.send_signal(signal.SIGINT)
            finish(process, None)
        finish(shell)
    (capture,) = slices(each_sonde)
    assert samples(capture.stacks(), "heavy") > 0


@pytest.mark.parametrize("words, complaint", [
    ("", "give one thing to measure"),
    ("-p 2147483647 true", "give one thing to measure"),
    ("-e CPU_CLK_UNHALTED true", "Invalid count for event CPU_CLK_UNHALTED"),
    ("-e CYCLES:10 true", "Count 10 for event CYCLES is below the minimum 6000"),
    ("-e LLC_MISSES:6000:7 true", "Invalid unit mask 0x7 for event LLC_MISSES"),
    ("-e LLC_MISSES:6000,\x1b:1 true", r"Cannot find event \x1b"),
    ("-e " + "TIMER," * 24 + "TIMER true", "at most 24 events"),
    ("-V loud true", "--verbose"),
])
def test_bad_usage_gives_1_and_makes_nothing(sonde, words, complaint):
    assert complaint in sonde.run("operf", *words.split(), status=1).stderr
    assert not list(sonde.folder.iterdir())
