"""Reading a session whose event or rate has changed, and the files of settings."""

import pytest

from support.capture_format import Builder
from support.harness import Capture
from support.synthetic.oprofile_sessions import tool

START = 1700000000  # of every Builder's capture


def session(sonde, *slices):
    folder = sonde.folder / "sessions/samples/current"
    folder.mkdir(parents=True)
    for number, made in enumerate(slices):
        made.save(folder / f"{number}.data")
    return Capture(sonde, folder)


def functions(capture, *options):
    return {row["symbol"]: row["self"] for row in capture.report(*options)["rows"]}


def test_the_newest_event_with_samples_is_read_and_the_others_are_counted(sonde):
    capture = session(sonde, Builder("cycles", "cycles").sample("old", 3),
                      Builder().sample("first", 4), Builder("page-faults", "faults").sample("x", 2),
                      Builder().sample("second", 5), Builder("cache-misses", "events"))
    assert functions(capture) == {"first": 4, "second": 5}
    assert functions(capture, "-e", "cycles") == {"old": 3}
    assert {each["event"]: each["samples"] for each in capture.info()["events"]} == {
        "cycles": 3, "cpu-clock": 9, "page-faults": 2}
    for command in "report", "export":
        done = sonde.run(command, capture.path)
        said = " ".join((done.stdout + done.stderr).split())
        assert "cycles (3 samples), page-faults (2 samples)" in said
    assert "only of cycles, cpu-clock" in sonde.run("report", "-e", "x", capture.path,
                                                    status=1).stderr


def test_an_event_with_other_modifiers_is_another_event(sonde):
    capture = session(sonde, Builder("cycles", "cycles").sample("all", 3),
                      Builder("cycles:u", "cycles").sample("user", 2),
                      Builder("cycles:k", "cycles").sample("kernel", 1))
    assert functions(capture) == {"kernel": 1}
    assert functions(capture, "-e", "cycles:u") == {"user": 2}
    assert functions(capture, "-e", "cycles") == {"all": 3}


def test_the_event_is_the_newest_of_the_time_that_was_asked_for(sonde):
    later = Builder("cycles", "cycles")
    later.time_ns = 5 * 10**9
    capture = session(sonde, Builder().sample("then", 3), later.sample("now", 2))
    report = capture.report("--until", f"@{START + 1}")
    assert (report["event"], report["notes"]) == ("cpu-clock", [])


def test_files_of_different_events_are_not_summed(sonde):
    paths = [made.sample("main").save(sonde.folder / f"{number}.data")
             for number, made in enumerate([Builder(), Builder("cycles", "cycles")])]
    assert "cannot add the cycles samples" in sonde.run("report", *paths, status=1).stderr


def with_daemonrc(sonde, text, *words, **options):
    (sonde.folder / ".oprofile").mkdir(exist_ok=True)
    (sonde.folder / ".oprofile/daemonrc").write_bytes(text.encode())
    return tool(sonde, *words, **options)


@pytest.mark.parametrize("text, image", [
    ("IMAGE_FILTER=/bin/a # the app\nCALLGRAPH=9\t# deep", "/bin/a"),
    ("IMAGE_FILTER=/bin/a#b\nCALLGRAPH=9", "/bin/a#b"),
    ('IMAGE_FILTER="/bin/a #b" # not "c"\nCALLGRAPH=\'9\'# deep', "/bin/a #b"),
    ("IMAGE_FILTER= # none yet\nCALLGRAPH=9", "none"),
    ("# mine\rIMAGE_FILTER=/bin/a\rCALLGRAPH=9\r", "/bin/a"),
    ("export IMAGE_FILTER=/bin/a\u00a0\nCALLGRAPH\u00a0=\u00a09\nNOTE_SIZE=0", "/bin/a"),
])
def test_a_daemonrc_reads_as_a_shell_would_read_it(sonde, text, image):
    text = f"SESSION_DIR={sonde.folder}/none # here\n{text}"
    for _ in "as it was written", "as opcontrol writes it back":
        status = with_daemonrc(sonde, text, "opcontrol", "--status").stdout
        assert f"Image filter: {image}\n" in status and "depth: 9\n" in status
        tool(sonde, "opcontrol", "--separate=lib")
        text = (sonde.folder / ".oprofile/daemonrc").read_text()


@pytest.mark.parametrize("text, fault", [
    ("SEPARATE_THREAD=yes", "must be a whole number, not 'yes'"),
    ("CALLGRAPH=9# deep", "must be a whole number"),
    ("callgraph=9", "may mean CALLGRAPH"),
    ("SESION_DIR=/a", "may mean SESSION_DIR"),
    ("SESSION_DIR=~/a", "must be a path from /"),
    ('\nVMLINUX="none', "line 2 of"),
    ("VMLINUX=\u201cnone\u201d", "curly quotes"),
    ("CHOSEN_EVENTS_0=TIMER", "no NR_CHOSEN"),
    ("CHOSEN_EVENT_0=TIMER\nNR_CHOSEN=1", "fewer CHOSEN_EVENTS_N"),
])
def test_a_mistake_in_daemonrc_is_named(sonde, text, fault):
    assert fault in with_daemonrc(sonde, text, "opcontrol", "--callgraph=2", status=1).stderr
    assert fault in tool(sonde, "opreport", status=None).stderr
