"""opgprof, as gprof reads it."""

import re

import pytest

from support.capture_format import Code
from support.readers.gmon import flat, gprof, made_program
from support.synthetic.oprofile_sessions import CYCLES, LIBU, MISSES, Slice, tool
from support.targets.oprofile_demo import assert_known_split, build_demo


def test_gprof_shows_the_known_split(demo):
    assert tool(demo, "opgprof", "session:first", "./demo").stdout == ""
    assert "Each sample counts as 1 samples." in gprof(demo, "./demo", "-p")
    assert_known_split({name: row.own for name, row in flat(demo, "./demo").items()})
    graph = gprof(demo, "./demo", "-q")
    assert re.search(r"(\d+)/\1 +main \[\d+\]\n\[\d+\].* \1 +heavy", graph)


def test_a_rebuilt_binary_is_refused_and_a_missing_one_is_named(demo):
    words = "opgprof", "session:first", "./demo"
    (demo.folder / "old").mkdir()
    (demo.folder / "demo").rename(demo.folder / "old/demo")
    assert "demo could not be found." in tool(demo, *words, "-o", "~/lost.out").stderr
    build_demo(demo, "-O1")
    assert "was rebuilt since the recording" in tool(demo, *words, status=1).stderr
    assert not (demo.folder / "gmon.out").exists()
    assert "give gprof old/demo" in tool(demo, *words, "-p", "old").stderr
    assert (demo.folder / "gmon.out").read_bytes() == (demo.folder / "lost.out").read_bytes()


@pytest.mark.parametrize("victim", ["demo", "oprofile_data/samples/first/a.data"])
def test_its_inputs_are_not_overwritten(demo, victim):
    result = tool(demo, "opgprof", "session:first", "./demo", "-o", victim, status=1)
    assert "will not overwrite" in result.stderr


def test_counts_are_exact_and_the_threshold_is_of_the_binary(sonde):
    program, code = made_program(sonde)
    made, name = Slice(), str(program)
    made.ran([code("f0"), code("f1", 8)], 75000, program=name)
    made.ran([code("f0"), code("f2", 8)], 25000, program=name)
    made.ran([code("f0"), Code("fill", LIBU)], 900000, program=name).into(sonde)
    tool(sonde, "opgprof", "-t", 25)
    rows = flat(sonde, program)
    assert (rows["f1"], rows["f2"]) == ((75, 75000, 75000), (25, 25000, 25000))
    tool(sonde, "opgprof", "-t", 26)
    assert list(flat(sonde, program)) == ["f1"]


def test_one_binary_and_one_event_must_be_chosen(sonde):
    made = Slice([CYCLES, MISSES])
    for program in "/bin/one", "/bin/other":
        made.ran("main", program=program).ran([Code("fill", LIBU)], program=program)
    made.ran("main", program="/bin/one", event=1)
    made.ran([Code("idle", "[kernel]")], program=None, pid=2).into(sonde)
    for words in ["event:CPU_CLK_UNHALTED"], ["/bin/one"]:
        stderr = tool(sonde, "opgprof", *words, status=1).stderr
        assert "error: specify exactly one binary to process" in stderr
    assert "in a program or a library" in tool(sonde, "opgprof", "tgid:2", status=1).stderr
    for words, chosen in (["/bin/one", "event:LLC_MISSES"], "/bin/one"), ([LIBU], LIBU):
        assert f"{chosen} could not be found" in tool(sonde, "opgprof", *words).stderr
