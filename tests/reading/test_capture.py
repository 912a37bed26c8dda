"""What all the commands that read captures do with odd files, outputs, options and names."""

import collections
import csv
import io
import json
import os
import random
import re

import pytest

from support import capture_format
from support.capture_format import (BRANCHES, CALLS, HEADER, LAYOUTS, TRUNCATED, Builder, Code,
                                    ExactBuilder)
from support.harness import ROOT, Capture, run

COMMANDS = ["report", "info", "export"]
FLAT_VIEWS = [
    "info", "export", "report", "report --by line", "report --by thread", "report --by address",
    "report --by image", "report --by process",
]
VIEWS = [*FLAT_VIEWS, "report --tree", "report --callers *", "export --format callgrind"]


def refusal(result):
    """The one line that a failed command printed."""
    assert not result.stdout
    assert re.fullmatch(r"sonde: [^\n]+; [^\n]+\n", result.stderr), "a cause, then a remedy"
    return result.stderr


@pytest.fixture
def good(folder):
    return Builder().sample("main;work", 5).save(folder / "sonde.data")


@pytest.mark.parametrize("contents, message", [
    (b"", "is empty; make a capture with `sonde record"),
    (HEADER[:9], "is cut short inside its header"),
    (HEADER + b"\1\0\0\0", "is cut short, or is still being written"),
    (HEADER + b"\1\0\0\0" + bytes(64), "is damaged at byte 20"),
    (HEADER + b"\2\0\0\0", "has format version 2, and this sonde reads up to version 1; upgrade"),
    (b"PERFILE2" + bytes(96), "is damaged at byte 8"),
    (b"\x7fELF" + bytes(60), "is not a sonde capture"),
    (b"x", "is not a sonde capture"),
], ids=["empty", "half-header", "header", "zeros", "newer", "perf", "elf", "text"])
def test_a_file_that_is_no_capture(sonde, contents, message):
    (sonde.folder / "bad").write_bytes(contents)
    for command in COMMANDS:
        assert f"bad {message}" in refusal(sonde.run(command, "bad", status=1))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_that_cannot_be_read(user_sonde, command):
    assert "sonde.data: No such file" in refusal(user_sonde.run(command, status=1))
    assert "Is a directory" in refusal(user_sonde.run(command, ".", status=1))
    assert "Not a directory" in refusal(user_sonde.run(command, "/dev/null/x", status=1))
    Builder().save(user_sonde.folder / "sonde.data").chmod(0)
    assert "Permission denied" in refusal(user_sonde.run(command, status=1))


@pytest.mark.parametrize("harm", ["cut between blocks", "cut inside a block", "damaged"])
def test_a_damaged_capture_gives_its_whole_blocks_and_says_so(sonde, harm):
    made = Builder().sample("main;early", 7)
    sound = made.flush()
    path = made.sample("main;late", 9).save(sonde.folder / "sonde.data")
    path.write_bytes({
        "cut between blocks": made.data[:sound],
        "cut inside a block": made.data[:-1],
        "damaged": made.data[:-1] + bytes([made.data[-1] ^ 1]),
    }[harm])
    warning = "is damaged" if harm == "damaged" else "is cut short"
    exported, info = sonde.run("export"), Capture(sonde, path).info()
    assert exported.stdout == "app;main;early 7\n" and warning in exported.stderr
    assert (info["samples"], info["cut_short"]) == (7, True) and warning in info["notes"][0]
    assert warning in sonde.run("report").stdout


def test_names_may_follow_their_samples_or_never_come(sonde):
    made = Builder().sample("main")
    frame = made.write("frame", image=1, address=0x5008)
    stack = made.write("stack", parent=4, frame=frame)
    made.write("sample", task=1, event=1, stack=stack, weight=10**6)
    sound = made.flush()
    made.write("place", frame=frame, function=made.write("function", image=1, name="late"))
    path = made.save(sonde.folder / "sonde.data")
    assert sonde.run("export").stdout == "app;main 1\napp;main;late 1\n"
    path.write_bytes(made.data[:sound])
    assert sonde.run("export").stdout == "app;main 1\napp;main;app+0x5008 1\n"


def test_kinds_and_fields_from_the_future_are_skipped(sonde):
    made = Builder().sample("main")
    made.raw(900, b"unknown")
    made.write("sample", task=1, event=1, stack=4, extra=b"more fields")
    made.save(sonde.folder / "sonde.data")
    result = sonde.run("export")
    assert (result.stdout, result.stderr) == ("app;main 2\n", "")


def test_joined_captures_are_not_mixed_up(sonde, good):
    good.write_bytes(2 * good.read_bytes())
    result = sonde.run("export")
    assert result.stdout == "app;main;work 5\n" and "goes on after the end" in result.stderr


def test_a_capture_may_come_through_a_pipe(sonde, good):
    result = sonde.run("export", "-", input=good.read_bytes(), text=False)
    assert result.stdout == b"app;main;work 5\n"


def test_no_view_crashes_on_records_that_make_no_sense(sonde):
    chance = random.Random(1)
    kinds = [kind for kind in LAYOUTS if kind not in ("end", "exact")][3:]
    for exact in [None] * 4 + [CALLS, BRANCHES] * 2:
        made = Builder(event=None) if exact is None else ExactBuilder(exact)
        made.write("event", name="cpu-clock", unit="nanoseconds")
        made.sample("main").write("run", **{"first": 1, "from": 1})
        mixed = chance.choices(kinds, [1 if k == "reset" else 9 for k in kinds], k=400)
        # After a last reset, there must be something left to show.
        for kind in mixed + 8 * ["cost", "context", "branches"]:
            values = {}
            for name, how in capture_format.FIELDS[kind]:
                if how == "string":
                    values[name] = chance.choice(["", "/", "[", "f", "/usr/", "a<(", "_Z"])
                elif how in LAYOUTS or (kind, name) in capture_format.FRAME_DELTAS:
                    values[name] = chance.randint(1, made.newest[how.replace("delta", "frame")])
                elif (kind, name) == ("run", "kind"):
                    values[name] = chance.randrange(len(capture_format.BRANCH_KINDS))
                elif name == "runs":
                    runs = chance.choices(range(1, made.newest["run"] + 1), k=40)
                    values[name] = capture_format.pack_runs(runs)
                elif how != "bytes":
                    values[name] = chance.choice([0, 1, 2, 2**32 - 1, 2**63, 2**64 - 1])
            made.write(kind, **values)
        made.save(sonde.folder / "sonde.data", cpu_ns=1, unseen_ns=2**64 - 1)
        views = {None: VIEWS, CALLS: [*VIEWS, "report --by branch"], BRANCHES: FLAT_VIEWS}[exact]
        for view in views:
            result = sonde.run(*view.split())
            assert result.stdout and "malformed" not in result.stdout + result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_that_takes_nothing(sonde, good, command):
    with open("/dev/full", "w") as full:
        assert "No space left" in refusal(sonde.run(command, stdout=full, status=1))
    closed = run(["sh", "-c", '"$@" >&-', "sh", *sonde.argv(command, good)], status=1)
    assert "cannot write standard output" in refusal(closed)

    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as abandoned:
        assert sonde.run(command, stdout=abandoned).stderr == ""


@pytest.mark.parametrize("words, message", [
    ("reprot", "unknown command reprot (did you mean report?)"),
    ("report --tre=1", "--tree takes no value"),
    ("report --calers f", "unknown option --calers (did you mean --callers?)"),
    ("report --callers", "--callers needs a value: FUNCTION"),
    ("report --th 1", "--th could be"),
    ("report -x", "unknown option -x"),
    ("report -n", "-n needs a value"),
    ("report \u2013tree", "typographic dash"),
    ("report --by file", "--by takes symbol, image, line, address, thread, process, comm, cpu or"),
    ("report --format xml", "--format takes text, json or csv, not 'xml'"),
    ("report --rows -1", "--rows takes a whole number"),
    ("report --threshold nan", "--threshold takes a percentage"),
    ("report --from soon", "--from takes a time"),
    ("report --from 2 --to 1", "--to must be later than --from"),
    ("report -p 1,,2", "--process takes numbers or names"),
    ("report --tree --callers f", "give --tree or --callers, not both"),
    ("report --tree --by cpu", "drop --by"),
    ("report - -", "standard input can be read only once"),
    ("info --fromat json", "(did you mean --format?)"),
    ("export --format flame", "--format takes folded"),
])
def test_a_mistyped_command_line(sonde, words, message):
    assert message in refusal(sonde.run(*words.split(), status=2))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_option(sonde, command):
    pages = ["report", "export", "view"] if command == "export" else ["report"]
    manual = "".join((ROOT / f"docs/reference/{page}.md").read_text() for page in pages)
    options = set(re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", sonde.run(command, "--help").stdout))
    assert "--format" in options
    assert [option for option in options - {"--help"} if option not in manual] == []


def test_hostile_names_stay_text(sonde):
    names = ["a;b 7", "two\nlines", "\x1b[2J", 'q"uo,te\\', "=1+1", "\udcff", "\u202ex", "%n%s"]
    made = Builder(command="\x1b]0;title\a")
    for name in [*names, "x" * 100000]:
        made.sample([Code(name, f"/{name}", file=name, line=1)], root=TRUNCATED, process=name)
        made.write("note", text=name)
    capture = Capture(sonde, made.save(sonde.folder / "sonde.data"))

    for view in VIEWS:
        shown = sonde.run(*view.split(), text=False).stdout.decode()
        assert shown.replace("\n", "").isprintable(), view
    assert [(len(s.frames), s.count) for s in capture.stacks()] == [(1, 1)] * 9
    symbols = {row["symbol"] for row in capture.report()["rows"]}
    assert symbols >= set(names) - {"\udcff"} | {"\\xff"}
    assert json.dumps(capture.info()["command"]) == r'"\u001b]0;title\u0007"'
    lines = list(csv.DictReader(io.StringIO(sonde.run("report", "-f", "csv").stdout)))
    assert [line["self"] for line in lines] == ["1"] * 9
    assert {"'=1+1", 'q"uo,te\\'} <= {line["symbol"] for line in lines}


def test_a_second_reader_agrees_on_a_real_recording(sonde):
    capture = sonde.record("sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")
    tables, info = capture_format.read(capture.path), capture.info()
    # The last place of a frame is its innermost function.
    innermost = {p["frame"]: tables["function"][p["function"]] for p in tables["place"][1:]}
    leaves = [innermost[tables["stack"][s["stack"]]["frame"]] for s in tables["sample"][1:]]
    assert len(leaves) == info["samples"] > 0
    assert tables["meta"][1]["command"] == info["command"]
    assert tables["end"][1]["duration_ns"] == info["duration_ns"]
    by_path = collections.Counter(tables["image"][leaf["image"]]["path"] for leaf in leaves)
    rows = capture.report("--by", "image")["rows"]
    assert {row["path"]: row["self"] for row in rows if row["self"]} == by_path


def test_the_format_page_has_every_field_in_order():
    page = (ROOT / "docs/reference/capture-format.md").read_text()
    for number, kind in list(capture_format.KINDS.items())[1:]:
        (line,) = re.findall(rf"(?m)^\| {number} \| {kind} \|([^|]*)\|", page)
        assert re.findall(r"`(\w+)`", line) == [name for name, _ in capture_format.FIELDS[kind]]
