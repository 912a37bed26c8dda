"""`sonde branches -i`, on traces whose every branch is known."""

import json
import os
import re

import pytest

from support.capture_format import BRANCHES, Code, ExactBuilder, pack_runs
from support.harness import ROOT
from support.synthetic.exact_captures import LOOP, branches, calls, random_trace


def printed(sonde, *options, **how):
    return sonde.run("branches", "-i", "sonde.data", *options, **how)


def objects(sonde, *options):
    return [json.loads(line) for line in printed(sonde, "-f", "json", *options).stdout.splitlines()]


def test_text_shows_names_lines_and_breaks(sonde):
    made = branches().branches([3, 4], fresh=True, skipped=1000).branches([3, 4], fresh=True)
    made.save(sonde.folder / "sonde.data")
    result = printed(sonde)
    call = "call          0x551009 main (app.c:13) -> 0x557000 puts (libc.so.6+0x7000)"
    loop = "conditional   0x55100e main (app.c:12) -> 0x551009 main (app.c:13)"
    lines = result.stdout.splitlines()
    assert lines[:3] + lines[11:] == [
        f"     10           0  {call}",
        "     10           1  return        0x557006 puts (libc.so.6+0x7006) -> 0x55100e main "
        "(app.c:12)",
        f"     10           2  {loop}",
        "     10 --- 1,000 branches left out",
        f"     10        1011  {loop}",
        "     10 --- a break: an exec, or a time that was not traced",
        f"     10        1012  {loop}",
    ]
    assert result.stderr == "sonde: missed: 2 gaps, with 1,000 branches left out\n"
    assert [b.get("skipped") for b in objects(sonde)] == [None] * 11 + [1000, 0]


def test_json(sonde):
    branches().save(sonde.folder / "sonde.data")
    assert objects(sonde, "-n", "1") == [{
        "pid": 10, "tid": 10, "index": 0, "kind": "call",
        "from": "0x551009", "from_symbol": "main", "from_image": "app", "from_address": "0x1009",
        "from_file": "/src/app.c", "from_line": 13,
        "to": "0x557000", "to_symbol": "puts", "to_image": "libc.so.6", "to_address": "0x7000",
        "to_file": None, "to_line": 0,
    }]


@pytest.mark.parametrize("options, indexes", [
    ("--kind conditional", [2, 5, 8]),
    ("--kind call,conditional --index -3", [0, 2, 3]),
    ("--function puts --index 6-", [6, 7, 9, 10]),
    ("--image libc --kind return --limit 2", [1, 4]),
    ("--address 0x557006", [1, 4, 7, 10]),
    ("--address 557000-557005 --address 0x55100e --index 1-3", [1, 2, 3]),
    ("--thread renamed", [6, 7, 8, 9, 10]),
    ("--process 10 --index 4", [4]),
    ("--kind abort", []),
])
def test_filters(sonde, options, indexes):
    branches().save(sonde.folder / "sonde.data")
    assert [branch["index"] for branch in objects(sonde, *options.split())] == indexes


@pytest.mark.parametrize("seed", range(4))
def test_every_branch_comes_in_order(sonde, seed):
    made, truth = random_trace(seed)
    made.save(sonde.folder / "sonde.data")
    assert truth.branches == [
        (b["tid"], b["index"], b["kind"], *(int(b[e], 16) - made.LOADED_AT for e in ("from", "to")))
        for b in objects(sonde)
    ]


def test_late_names_are_found_in_a_file_and_in_a_pipe(sonde):
    made = branches()
    made.write("reset")
    frame = made.write("frame", image=1, address=0x5008)
    run = made.write("run", **{"first": frame, "from": frame}, address=0x5008, kind=2)
    made.write("branches", task=1, runs=pack_runs([run] * 2))
    sound = made.flush()
    made.write("place", frame=frame, function=made.write("function", image=1, name="_Z4latev"))
    path = made.save(sonde.folder / "sonde.data")
    assert [branch["to_symbol"] for branch in objects(sonde)] == ["late()"]
    piped = sonde.run("branches", "-i", "-", input=made.data, text=False)
    assert piped.stdout.decode() == printed(sonde).stdout
    nowhere = dict(input=made.data, text=False, env=os.environ | {"TMPDIR": "absent"})
    assert b"set TMPDIR" in sonde.run("branches", "-i", "-", status=1, **nowhere).stderr

    path.write_bytes(made.data[:sound + 5])
    assert [branch["to_symbol"] for branch in objects(sonde)] == ["app+0x5008"]
    assert "is cut short" in printed(sonde).stderr


def test_a_trace_that_grows_while_it_is_printed_ends_where_its_names_did(sonde):
    made = ExactBuilder(BRANCHES)
    made.branches([made.run(LOOP, LOOP, "jump")] * 50001, fresh=True).flush()
    (sonde.folder / "sonde.data").write_bytes(made.data)
    with sonde.start("branches", "-i", "sonde.data") as printer:
        printer.stdout.readline()
        new = Code("new", start=0x9000)
        made.branches([made.run(new, new, "jump")] * 9, tid=11).save(sonde.folder / "rest")
        with open(sonde.folder / "sonde.data", "r+b") as file:
            file.write(made.data)
        assert len(printer.stdout.readlines()) == 49999
        assert "still being written" in printer.stderr.read() and printer.wait() == 0


def test_outputs(sonde):
    branches().save(sonde.folder / "sonde.data")
    printed(sonde, "-o", "out")
    assert (sonde.folder / "out").read_text() == printed(sonde).stdout
    assert "will not overwrite" in printed(sonde, "-o", "sonde.data", status=1).stderr
    with open("/dev/full", "w") as full:
        assert "No space left" in printed(sonde, stdout=full, status=1).stderr
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as abandoned:
        assert printed(sonde, stdout=abandoned).stderr == ""


def test_hostile_names_stay_text(sonde):
    made, code = ExactBuilder(BRANCHES), Code('a\n"\x1b[2J', start=16, file="\n", line=1)
    made.branches([made.run(code, code, "jump")] * 2).save(sonde.folder / "sonde.data")
    assert printed(sonde).stdout[:-1].isprintable()
    assert objects(sonde)[0]["from_symbol"] == code.name


@pytest.mark.parametrize("options, status, message", [
    ("--kind cal", 2, "--kind takes conditional, jump, call"),
    ("--index 5-2", 2, "--index takes a number or a range"),
    ("--index 99999999999999999999", 2, "--index takes a number or a range"),
    ("--address main", 2, "--address takes a number or a range"),
    ("-i other", 2, "one trace at a time"),
    ("--function put", 1, "no recorded function matches 'put' (did you mean 'puts'?)"),
    ("--thread 99", 1, "no recorded thread matches"),
])
def test_mistakes(sonde, options, status, message):
    branches().save(sonde.folder / "sonde.data")
    assert message in printed(sonde, *options.split(), status=status).stderr


def test_another_kind_of_capture(sonde):
    calls().save(sonde.folder / "sonde.data")
    assert "is not a trace of branches" in printed(sonde, status=1).stderr


def test_the_manual_has_every_option(sonde):
    manual = (ROOT / "docs/reference/report.md").read_text()
    options = set(re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", printed(sonde, "--help").stdout))
    assert "--index" in options
    assert [option for option in options - {"--help"} if option not in manual] == []


@pytest.mark.parametrize("output", [["-otrace"], ["-qo", "trace"], ["-o", "-"]], ids="".join)
def test_an_option_of_the_command_does_not_name_a_trace(sonde, output):
    said = sonde.run("branches", *output, "./absent", "-i", "x", status=127, text=False).stderr
    assert b"./absent" in said
