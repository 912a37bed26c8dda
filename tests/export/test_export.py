"""`sonde export`, on captures whose every figure is known."""

import collections
import csv
import io
import os
import random
import subprocess

import pytest

from support.capture_format import KERNEL_ONLY, TRUNCATED, Builder, Code
from support.harness import TIMEOUT_S
from support.synthetic import exact_captures
from support.synthetic.hostile_names import HOSTILE_NAMES, hostile_capture

FILE_NAMES = {
    "folded": "a.folded", "svg": "callgrind.out.SVG", "pprof": "a.pb.gz",
    "speedscope": "a.speedscope.json", "firefox": "a.firefox.json", "perfetto": "a.pftrace",
    "callgrind": "callgrind.out.42", "gmon": "gmon.out", "sysprof": "a.syscap",
    "perf-script": "a.perf-script", "sqlite": "a.db", "html": "a.html",
}
BINARY = ["pprof", "perfetto", "gmon", "sysprof", "sqlite"]


def test_folded_lines(sonde):
    inlined = Code("outer", offset=4, inlined=(Code("middle"), Code("inner")))
    made = (
        Builder()
        .sample(["main", inlined], 3)
        .sample(["main", Code("read", "/lib/libc.so.6"), Code("vfs_read", "[kernel]")], 2)
        .sample(["main", Code(None, "/bin/xz", start=0x1230, offset=8)], 4)
        .sample(["main", Code(None, "/bin/xz", start=0x1230, offset=9)], 1)
        .sample("f;f;_ZN1A1gEi", root=TRUNCATED, tid=11, comm="a worker")
        .sample([Code("do_exit", "[kernel]")], root=KERNEL_ONLY)
        .sample([], root=TRUNCATED)
    )
    made.save(sonde.folder / "sonde.data")
    result = sonde.run("export", "--format", "folded")
    assert result.stdout.splitlines() == [
        "a worker;[truncated];f;f;A::g(int) 1",
        "app;[truncated];[unknown] 1",
        "app;do_exit_[k] 1",
        "app;main;outer;middle;inner 3",
        "app;main;read;vfs_read_[k] 2",
        "app;main;xz+0x1230 5",
    ]
    assert result.stderr == "sonde: missed: 2 truncated stacks (16.7%)\n"


def test_every_sample_is_on_exactly_one_line(sonde):
    chance, made, expected = random.Random(1), Builder(), collections.Counter()
    for _ in range(2000):
        names = chance.choices("abc", k=chance.randint(1, 5))
        # Addresses, images and threads differ where the text does not.
        frames = [Code(n, chance.choice(["/x", "/y"]), offset=chance.randrange(2)) for n in names]
        comm, count = chance.choice(["one", "two"]), chance.randint(1, 3)
        made.sample(frames, count, tid=chance.randint(10, 12), comm=comm)
        expected[(comm, *names)] += count
    made.save(sonde.folder / "sonde.data")
    assert sonde.run("export").stdout.splitlines() == [
        f"{';'.join(stack)} {count}" for stack, count in sorted(expected.items())
    ]


def test_output_file(sonde):
    capture = Builder().sample("main", 2).save(sonde.folder / "sonde.data")
    contents, output = capture.read_bytes(), sonde.folder / "out"
    assert sonde.run("export", "-o", output).stdout == ""
    assert output.read_text() == sonde.run("export", "-o", "-").stdout == "app;main 2\n"

    sonde.run("export", "-o", output, "absent.data", status=1)
    assert output.read_text() == "app;main 2\n"
    assert "will not overwrite the capture" in sonde.run("export", "-o", capture, status=1).stderr
    assert capture.read_bytes() == contents
    assert "give -o another file" in sonde.run("export", "-o", "absent/out", status=1).stderr


def two_threads():
    return Builder().sample("main;work", 3).sample("main;rest", 2, tid=11)


def exported(sonde, *words):
    sonde.run("export", "-o", "out", *words)
    return (sonde.folder / "out").read_bytes()


@pytest.mark.parametrize("name", FILE_NAMES)
def test_the_name_of_the_file_gives_the_format(sonde, name):
    two_threads().save(sonde.folder / "sonde.data")
    named = sonde.folder / FILE_NAMES[name]
    named.write_bytes(b"older and longer" * 100000)
    sonde.run("export", "-o", named)
    assert named.read_bytes() == exported(sonde, "--format", name)
    sonde.run("export", "--format", "folded", "-o", named)
    assert named.read_text() == "app;main;rest 2\napp;main;work 3\n"


def test_a_name_that_could_mean_two_formats_gets_a_hint(sonde):
    two_threads().save(sonde.folder / "sonde.data")
    assert "--format speedscope or --format firefox" in sonde.run("export", "-o", "a.json").stderr
    assert "report --format csv" in sonde.run("export", "-o", "a.csv").stderr


@pytest.mark.parametrize("name", FILE_NAMES)
def test_filters_apply_and_captures_add_up(sonde, name):
    two_threads().save(sonde.folder / "sonde.data")
    whole = exported(sonde, "-f", name)
    one_thread = exported(sonde, "-f", name, "--thread", 10)
    assert whole != one_thread != exported(sonde, "-f", name, "--function", "rest") != whole
    assert whole != exported(sonde, "-f", name, "sonde.data", "sonde.data")


@pytest.mark.parametrize("name", FILE_NAMES)
def test_every_kind_of_capture_is_exported_or_refused_with_a_remedy(sonde, name):
    cut = two_threads()
    cut.flush()
    (sonde.folder / "cut.data").write_bytes(cut.data)
    kinds = [Builder().save(sonde.folder / "empty.data"), sonde.folder / "cut.data",
             Builder(event=None).save(sonde.folder / "bare.data"),
             Builder().sample([], root=TRUNCATED).save(sonde.folder / "frameless.data"),
             exact_captures.calls().save(sonde.folder / "calls.data"),
             exact_captures.branches().save(sonde.folder / "branches.data")]
    output = sonde.folder / "out"
    for capture in kinds:
        output.write_text("earlier")
        done = subprocess.run(sonde.argv("export", "-f", name, "-o", output, capture),
                              capture_output=True, text=True, timeout=TIMEOUT_S)
        assert (done.returncode, output.read_bytes() == b"earlier") in [(0, False), (1, True)]
        assert not done.returncode or "; " in done.stderr


@pytest.mark.parametrize("name", ["folded", "callgrind", "gmon", "sysprof", "perfetto"])
def test_a_format_that_counts_samples_says_when_they_weigh_unequally(sonde, name):
    def note(weight):
        made = Builder("page-faults", "faults").sample("main;often", 30, weight=100)
        made.sample("main;seldom", 10, weight=weight).save(sonde.folder / "sonde.data")
        return sonde.run("export", "-f", name, "-o", "out").stderr

    assert "the counts go by weight: 40 stand for 12,000 faults" in note(900)
    assert "unequally" not in note(101)


@pytest.mark.parametrize("name", BINARY)
def test_binary_output_never_reaches_a_terminal(sonde, name):
    two_threads().save(sonde.folder / "sonde.data")
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    for words in [], ["-o", "/dev/stdout"]:
        done = subprocess.run(sonde.argv("export", "-f", name, *words), cwd=sonde.folder, text=True,
                              stdout=theirs, stderr=subprocess.PIPE, timeout=TIMEOUT_S)
        assert done.returncode == 1 and "name a file with -o" in done.stderr
    with pytest.raises(BlockingIOError):
        os.read(ours, 1)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("name", FILE_NAMES)
def test_a_full_disk_is_reported(sonde, name):
    two_threads().save(sonde.folder / "sonde.data")
    assert "free some space" in sonde.run("export", "-f", name, "-o", "/dev/full", status=1).stderr


def test_hostile_names_stay_text_in_csv(sonde):
    table = sonde.run("report", "-f", "csv", hostile_capture(sonde.folder / "sonde.data")).stdout
    names = {int(row["self"]): row["symbol"] for row in csv.DictReader(io.StringIO(table))}
    shown = [name.replace("\n", r"\x0a").replace("\x1b", r"\x1b").replace("\udcff", r"\xff")
             .replace("=", "'=") for name in HOSTILE_NAMES]
    assert names == dict(enumerate(["main", *shown]))
