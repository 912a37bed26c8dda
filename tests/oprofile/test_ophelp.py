"""`ophelp`."""

import re
from xml.etree import ElementTree

import pytest

from support.drivers.record import denying, under
from support.harness import need, run
from support.readers.oprofile_xml import validate


def entries(listing):
    return dict(re.findall(r"^(\w+): \(counter: all\)\n((?:\t.*\n)+)", listing, re.MULTILINE))


def test_the_list_has_oprofiles_layout(each_sonde):
    listing = each_sonde.run("ophelp").stdout
    assert re.match(r'oprofile: available events for CPU type ".+"\n\n', listing)
    events = entries(listing)
    assert events["CPU_CLK_UNHALTED"].startswith("\tCPU Clocks not Halted (min count: 6000)\n")
    assert events["LLC_MISSES"].startswith(
        "\tRequests that missed the last-level cache (min count: 6000)\n"
        "\tUnit masks (default 0x41)\n\t----------\n\t0x41: No unit mask\n")
    assert "\t0xf1: (name=miss) " in events["L2_RQSTS"]
    assert "Cannot" not in events["TIMER"]


def test_without_counters_it_says_what_stands_in_and_what_cannot_work(sonde):
    listing = denying(sonde, "perf_event_open").run("ophelp").stdout
    assert "\nUsing timer interrupt." in listing
    events = entries(listing)
    assert "A timer at up to 999 Hz stands in for it here" in events["CPU_CLK_UNHALTED"]
    assert "Cannot be sampled here" in events["LLC_MISSES"]
    assert max(len(line.expandtabs()) for line in listing.splitlines()[1:]) <= 99


def test_the_xml_has_the_same_events(sonde):
    root = ElementTree.fromstring(sonde.run("ophelp", "-X").stdout)
    events = {event.get("event_name"): event for event in root.iter("event")}
    assert list(events) == list(entries(sonde.run("ophelp").stdout))
    assert events["LLC_MISSES"].find("unit_masks").attrib == {
        "default": "65", "category": "mandatory"}
    assert events["L2_RQSTS"].find(".//*[@name='miss']").get("mask") == "241"


def test_the_xml_is_valid(sonde):
    validate(sonde.run("ophelp", "--xml").stdout, "ophelp.xsd")


def test_a_cpus_name_stays_text(root_sonde):
    need("unshare")
    if run(["unshare", "-m", "true"], status=None).returncode:
        pytest.skip("cannot make a mount namespace here")
    (root_sonde.folder / "cpuinfo").write_bytes(b'model name\t: "a" ]]> </script> \x1b[2J \xff\n')
    script = 'mount --bind cpuinfo /proc/cpuinfo && exec "$@"'
    sonde = under(root_sonde, "unshare", "-m", "sh", "-c", script, "sh")
    name = r'"a" ]]> </script> \x1b[2J \xff'
    assert sonde.run("ophelp", "-r").stdout == name + "\n"
    assert name in sonde.run("ophelp").stdout
    assert name in ElementTree.fromstring(sonde.run("ophelp", "-X").stdout)[0].get("title")


@pytest.mark.parametrize("words, answer", [
    ("-d", "CPU_CLK_UNHALTED:100000:0:1:1"),
    ("inst_retired", "192"),
    ("-u LLC_MISSES:6000", "65"),
    ("--check-events CPU_CLK_UNHALTED:100000", "0 "),
])
def test_questions_get_one_line(sonde, words, answer):
    assert sonde.run("ophelp", *words.split()).stdout == answer + "\n"


@pytest.mark.parametrize("words, complaint", [
    ("NOPE", 'No such event "NOPE"'),
    ("-e NOPE:1", "Cannot find event NOPE"),
    ("-e TIMER rtc_interrupts", "All events must be distinct."),
    ("-u", "-u needs an event"),
    ("-X TIMER", "unexpected argument TIMER"),
    ("-X -r", "cannot be combined"),
])
def test_mistakes_are_named(sonde, words, complaint):
    done = sonde.run("ophelp", *words.split(), status=1)
    assert complaint in done.stderr and not done.stdout


def test_obsolete_options_only_warn(sonde):
    done = sonde.run("ophelp", "-c", "i386/core_2", "-Ei", "--callgraph=5", "-d")
    assert done.stderr.count("is obsolete") == 4 and done.stdout.startswith("CPU_CLK_UNHALTED")
