"""`sonde export --format gmon`, as gprof reads it."""

import collections
import random
import re

import pytest

from support.capture_format import CALLS, Builder, Code, ExactBuilder
from support.harness import samples
from support.readers.gmon import Row, export, flat, gprof, made_program
from support.synthetic.hostile_names import hostile_capture
from support.synthetic.sampled_captures import three_calls
from support.targets.three_to_one import (assert_three_to_one, count_three_to_one,
                                          sample_three_to_one)


def test_three_to_one(sonde):
    program, capture = sample_three_to_one(sonde)
    said = export(sonde, capture.path)
    assert f"`gprof {program}`" in said and '"calls" are samples' in said and "changed" not in said
    rows = flat(sonde, program)
    assert_three_to_one(rows["heavy"].percent, rows["light"].percent, capture)
    assert re.search(r"(\d+)/\1 +main \[\d+\]\n\[\d+\].* \1 +heavy", gprof(sonde, program, "-q"))
    sonde.compile("three_to_one.c", "-O1")
    assert "missing or has changed" in export(sonde, capture.path)


@pytest.mark.parametrize("command", ["calls", "branches"])
def test_exact_counts(sonde, command):
    program, capture = count_three_to_one(sonde, command)
    assert "are samples" not in export(sonde, capture.path)
    rows, stacks = flat(sonde, program), capture.stacks()
    for name in ("heavy", "light"):
        assert (rows[name].own, rows[name].calls) == (samples(stacks, name), 10)


@pytest.mark.parametrize("flags", [(), ("-m32",)])
def test_counts_too_large_for_a_record_add_up(sonde, flags):
    program, code = made_program(sonde, *flags)
    chance, made, truth = random.Random(1), ExactBuilder(CALLS), collections.Counter()
    for _ in range(200):
        name = f"f{chance.randrange(7)}"
        count = chance.choice([1, 65534, 65535, 65536, 131070, chance.randrange(10**7)])
        offset = chance.choice([0, 1, 2, 32767, chance.randrange(32768)])
        made.count("cost", frame=code(name, offset), count=count)
        truth[name] += count
    made.count("arc", site=code("f0", 8), callee=code("f1"), calls=2**33 + 5)
    export(sonde, made.save(sonde.folder / "sonde.data"))
    rows = flat(sonde, program)
    assert {name: row.own for name, row in rows.items()} == truth
    assert rows["f1"].calls == 2**33 + 5
    assert (sonde.folder / "gmon.out").stat().st_size < 10**6


def test_counts_too_large_for_gprof_go_in_thousands(sonde):
    program, code = made_program(sonde)
    made = ExactBuilder(CALLS).count("cost", frame=code("f0"), count=9 * 10**9)
    made.count("cost", frame=code("f1"), count=1600).save(sonde.folder / "sonde.data")
    export(sonde)
    assert "Each sample counts as 1 kinstrs." in gprof(sonde, program, "-p")
    assert {name: row.own for name, row in flat(sonde, program).items()} == {"f0": 9e6, "f1": 2}


def test_one_image_is_chosen_and_the_rest_is_reported(sonde):
    program, code = made_program(sonde)
    made = Builder().sample([code("f0"), code("f1")], 20)
    made.sample([code("f0"), code("f1"), Code("puts", "/lib/libc.so.6")], 70)
    made.sample([code("f0"), code("f2")._replace(name="puts@plt")], 10)
    said = export(sonde, made.save(sonde.folder / "sonde.data"))
    assert f"`gprof {program}`, and leaves out the 80.0%" in said
    assert flat(sonde, program) == {"f1": Row(100, 0.02, 20)}
    assert "`gprof /lib/libc.so.6`;" in export(sonde, "--image", "libc")


def test_what_has_no_histogram_is_refused(sonde):
    path = sonde.folder / "sonde.data"
    assert "not its system calls" in export(sonde, three_calls(path), status=1)
    for made in (Builder(), Builder().sample([Code("schedule", "[kernel]")])):
        assert "needs samples in a program" in export(sonde, made.save(path), status=1)
    assert not (sonde.folder / "gmon.out").exists()


def test_a_hostile_path_stays_text(sonde):
    said = export(sonde, "--image", "*red", hostile_capture(sonde.folder / "sonde.data"))
    assert "`gprof /opt/\\x1b[31mred`" in said
