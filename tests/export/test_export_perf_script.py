"""`sonde export --format perf-script`, beside the real `perf script` and in a real importer."""

import collections
import re

from support.capture_format import Builder, Code
from support.harness import Capture, need, perf_record, run
from support.readers.firefox import ask_viewer, totals
from support.readers.perf_script import exported, parse
from support.synthetic.exact_captures import calls
from support.synthetic.hostile_names import ESCAPED_NAMES, hostile_capture
from support.synthetic.sampled_captures import random_samples, running_and_waiting, three_calls
from support.targets.three_to_one import assert_three_to_one, sample_three_to_one


def test_three_to_one_reads_as_it_does_from_perf(sonde, monkeypatch):
    need("perf")
    sonde.need_perf_events()
    monkeypatch.setenv("HOME", str(sonde.folder))
    program, path = sonde.compile("three_to_one.c", "-g"), sonde.folder / "perf.data"
    options = ["-e", "cpu-clock:u", "-F", 4000, "--call-graph", "dwarf,1024"]
    run(perf_record(*options, "-o", path, program))
    text, real = exported(sonde, path), run(["perf", "script", "-i", path]).stdout

    def own_lines(whole):
        """The headings, and the frames of the program's loop. perf names some of libc otherwise."""
        return re.findall(r"(?m)^(?:three_to_one .*|\t.* (?:spin|heavy|light)\+.*)$", whole)

    assert own_lines(text) == own_lines(real)
    found = collections.Counter(frame.name for sample in parse(text) for frame in sample.frames)
    assert_three_to_one(found["heavy"], found["light"], Capture(sonde, path))


def test_the_firefox_profiler_imports_it(sonde):
    _, capture = sample_three_to_one(sonde)
    # ask_viewer() opens this file. The viewer detects the format from its contents.
    exported(sonde, "-o", "out.firefox.json", capture.path)
    [found] = map(totals, ask_viewer(sonde, "thread functions"))
    assert_three_to_one(found["heavy"], found["light"], capture)


def test_every_stack_arrives(sonde):
    truth = random_samples(sonde.folder / "sonde.data")
    text = exported(sonde)
    samples = list(parse(text))
    assert collections.Counter((s.tid, *(f.name for f in s.frames)) for s in samples) == truth
    paths = {frame.name: frame.path for sample in samples for frame in sample.frames}
    assert (paths["schedule"], paths["inner"]) == ("[kernel.kallsyms]", "inlined")
    assert paths["bare+0x500"] == "/my\\x20apps/bare"
    assert re.match(r"(?s)# ========\n.*# Missed +\d+ truncated stacks.*# ========\n#\napp", text)


def test_a_long_wait_is_a_sample_for_each_tick(sonde):
    samples = parse(exported(sonde, running_and_waiting(sonde.folder / "sonde.data")))
    assert [(s.time, s.period, s.frames[-1].name) for s in samples] == [
        (0, 10**6, "main"), *((ms / 1000, 10**6, "[waiting]") for ms in (1, 2, 3))
    ]


def test_system_calls(sonde):
    path = three_calls(sonde.folder / "sonde.data")
    *_, last = parse(exported(sonde, "--weight", "time", path))
    assert last[:5] == ("app", 10, 0.007, 5 * 10**6, "syscalls") and last.frames[1].name == "close"


def test_no_samples(sonde):
    assert not list(parse(exported(sonde, Builder().save(sonde.folder / "sonde.data"))))


def test_exact_counts_are_refused(sonde):
    calls().save(sonde.folder / "sonde.data")
    refusal = sonde.run("export", "--format", "perf-script", status=1)
    assert "use --format pprof" in refusal.stderr and not refusal.stdout


def test_hostile_names_stay_text(sonde):
    samples = parse(exported(sonde, hostile_capture(sonde.folder / "sonde.data")))
    own = collections.Counter((sample.comm, sample.frames[-1].name) for sample in samples)
    assert own == {(name, name): count for count, name in enumerate(ESCAPED_NAMES, 1)}


def test_names_that_importers_would_skip_are_kept(sonde):
    made = Builder().sample([Code("_ZN12_GLOBAL__N_14workEv"), "(program)"], comm="#1")
    made.sample("main", comm=" x").sample("main", comm="").save(sonde.folder / "sonde.data")
    samples = list(parse(exported(sonde)))
    assert [sample.comm for sample in samples] == ["\\x231", "\\x20x", "[unnamed]"]
    assert [frame.name for frame in samples[0].frames] == ["{anonymous}::work()", "\\x28program)"]
