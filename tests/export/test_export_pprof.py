"""`sonde export --format pprof`, as `go tool pprof` reads it."""

import collections
import gzip
import re

from support.capture_format import Builder, Code
from support.readers.pprof import export, pprof, top
from support.synthetic.exact_captures import branches, calls
from support.synthetic.hostile_names import ESCAPED_NAMES, hostile_capture
from support.synthetic.sampled_captures import random_samples, running_and_waiting, three_calls
from support.targets.three_to_one import assert_three_to_one, sample_three_to_one


def test_three_to_one(sonde):
    program, capture = sample_three_to_one(sonde)
    export(sonde, capture.path)
    assert re.search(r"(?m)^ +\. +[\d.]+m?s +\d+:\tspin\(3 ", pprof(sonde, "-list", "heavy"))
    program.unlink()
    totals = top(sonde, "-sample_index=samples", column="cum")
    assert_three_to_one(totals["heavy"], totals["light"], capture)
    assert totals["spin (inline)"] > totals["heavy"]
    raw = pprof(sonde, "-raw")
    assert "PeriodType: cpu nanoseconds\nPeriod: 250000\n" in raw or "cycles count" in raw
    assert re.search(rf"\nMappings\n1: \S+ {program} [0-9a-f]{{40}} \[FN\]\[FL\]\[LN\]\[IN\]", raw)


def test_every_stack_arrives(sonde):
    truth = random_samples(sonde.folder / "sonde.data")
    export(sonde)
    head, *traces, _ = re.split(r"-+\+-+\n", pprof(sonde, "-traces", "-sample_index=samples"))
    found = collections.Counter()
    for trace in traces:
        tid, count, names = re.search(r"(?s) tid: +(\d+).*?\n +(\d+) +(.*)", trace).groups()
        found[int(tid), *names.replace(" (inline)", "").split()[::-1]] += int(count)
    assert found == truth
    assert re.search(r"(?m)^Missed +\d+ truncated stacks", head)


def test_addresses_are_those_of_the_first_mapping_and_the_program_leads(sonde):
    made = Builder()
    made.sample([Code("puts", "/lib/libc.so.6", start=0x7000)], 9)
    made.sample([Code("main", start=0x1100, offset=4, file="a.c", declared=3, line=5)])
    for start in (0x551000, 0x771000):
        made.write("mapping", image=2, start=start, size=0x1000, file_offset=0x800, address=0x1000)
    made.save(sonde.folder / "sonde.data")
    export(sonde)
    raw = pprof(sonde, "-raw")
    assert ": 0x551104 M=1 main a.c:5 s=3\n" in raw
    assert "\nMappings\n1: 0x551000/0x552000/0x800 /opt/demo/app " in raw


def test_waiting_has_a_label(sonde):
    export(sonde, running_and_waiting(sonde.folder / "sonde.data"))
    assert top(sonde, "-sample_index=wall", "-unit=ms", "-tagfocus=state=waiting") == {"main": 3}


def test_another_event_is_not_time(sonde):
    made = Builder("page-faults", "events").sample("main", 2, weight=50)
    export(sonde, made.save(sonde.folder / "sonde.data"))
    assert top(sonde, "-sample_index=page-faults") == {"main": 100}


def test_system_calls(sonde):
    export(sonde, three_calls(sonde.folder / "sonde.data"))
    assert top(sonde, "-sample_index=syscalls") == {"read": 2, "close": 1}
    export(sonde, "--weight", "time")
    assert top(sonde, "-unit=ms") == {"read": 4, "close": 5}


def test_exact_counts(sonde):
    export(sonde, calls().save(sonde.folder / "sonde.data"))
    assert top(sonde) == {"spin": 980, "fib": 9, "main": 6, "puts": 3, "puts@plt": 2}
    assert top(sonde, "-sample_index=calls") == {"fib": 5, "puts": 2, "puts@plt": 2}
    assert "no callers" in export(sonde, branches().save(sonde.folder / "sonde.data")).stderr
    assert top(sonde) == {"puts": 20, "main": 11}


def test_no_samples(sonde):
    export(sonde, Builder().save(sonde.folder / "sonde.data"))
    assert "Measured  0 samples" in pprof(sonde, "-comments")


def test_hostile_names_stay_text(sonde):
    export(sonde, hostile_capture(sonde.folder / "sonde.data"))
    own = top(sonde, "-sample_index=samples", "-symbolize=none")
    assert own == {name: count for count, name in enumerate(ESCAPED_NAMES, 1)}
    tags = pprof(sonde, "-tags")
    assert all(f": {name}\n" in tags for name in ESCAPED_NAMES)
    assert b"bad\xff" not in gzip.decompress((sonde.folder / "out.pb.gz").read_bytes())
