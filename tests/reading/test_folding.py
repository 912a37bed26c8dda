"""A runtime's own frames are folded into the script frames around them, unless --frames all."""

import json

import pytest

from support.capture_format import THREAD, Builder, Code, script
from support.harness import Capture
from support.synthetic.oprofile_sessions import Slice, tool
from support.synthetic.script_captures import EVAL, MALLOC, go, interpreter, java, javascript
from support.synthetic.trace_captures import TraceBuilder
from support.synthetic.wake_captures import HOLDER, SLEEP, WAKE, WakeBuilder, libc

FOLDED = {
    "start;<module>;Cart.total": 5,
    "start;<module>;Cart.total;malloc": 2,
    "start;<module>;[garbage collector]": 1,
    "start;Py_Main;Py_Initialize": 3,
}


def mixed():
    start = Code("start", "/lib/libc.so.6")
    outer = [start, interpreter("Py_Main"), EVAL, script("<module>", "/app/shop.py", 9, 1)]
    total = [*outer, EVAL, script("Cart.total", "/app/cart.py", 7, 5)]
    made = Builder().sample(total, 1).sample([*total, interpreter("PyNumber_Add")], 4)
    made.sample([*total, interpreter("PyMem_Malloc"), MALLOC], 2)
    made.sample([*outer, script("[garbage collector]"), interpreter("gc_collect")], 1)
    return made.sample([start, interpreter("Py_Main"), interpreter("Py_Initialize")], 3)


def stacks(sonde, *options):
    lines = sonde.run("export", *options).stdout.splitlines()
    return {line.rpartition(" ")[0].partition(";")[2]: int(line.split()[-1]) for line in lines}


def test_only_stacks_with_script_frames_lose_the_runtimes(sonde):
    path = mixed().save(sonde.folder / "sonde.data")
    assert stacks(sonde) == stacks(sonde, "--frames", "folded") == FOLDED
    assert stacks(sonde, path, path) == {stack: 2 * count for stack, count in FOLDED.items()}
    whole = stacks(sonde, "--frames", "all")
    assert whole[f"start;Py_Main;{EVAL.name};<module>;{EVAL.name};Cart.total;PyNumber_Add"] == 4
    assert len(whole) == 5


def test_a_runtimes_stub_is_folded_and_does_not_count_as_a_script(sonde):
    stub = script("call_stub", language="java")._replace(is_runtime=True)
    made = Builder().sample([interpreter("JavaMain"), stub], 2)
    made.sample([interpreter("JavaMain"), stub, script("Shop.main", language="java"), stub], 3)
    made.save(sonde.folder / "sonde.data")
    assert stacks(sonde) == {"JavaMain;call_stub": 2, "Shop.main": 3}


def test_the_real_function_decides_for_all_that_is_inlined_into_it(sonde):
    inlined = interpreter("PyList_Append")._replace(inlined=(Code("memcpy"),))
    Builder().sample([script("main"), inlined]).save(sonde.folder / "sonde.data")
    assert stacks(sonde) == {"main": 1}


def test_self_and_filters_see_the_folded_stacks(sonde):
    capture = Capture(sonde, mixed().save(sonde.folder / "sonde.data"))
    rows = {row["symbol"]: row["self"] for row in capture.report("--all")["rows"]}
    assert rows["Cart.total"] == 5 and EVAL.name not in rows
    assert capture.report("--image", "[python]")["selected_samples"] == 6
    assert capture.report("--function", "Py_Main")["selected_samples"] == 3
    assert capture.report("--function", "Py_Main", "--frames", "all")["selected_samples"] == 11


@pytest.mark.parametrize("form", ["speedscope", "firefox", "perfetto", "sysprof", "perf-script"])
def test_timelines_are_folded(sonde, form):
    mixed().save(sonde.folder / "sonde.data")
    for options, is_shown in [((), False), (("--frames", "all"), True)]:
        sonde.run("export", "--format", form, "-o", "out", *options)
        data = (sonde.folder / "out").read_bytes()
        assert (b"PyNumber_Add" in data) == is_shown and b"Py_Initialize" in data


def test_the_header_and_a_filter_that_finds_nothing_say_how_to_see_the_frames(sonde):
    capture = Capture(sonde, mixed().save(sonde.folder / "sonde.data"))
    assert "--frames all" in sonde.run("report").stdout and capture.report()["folded_frames"]
    assert "--frames" not in sonde.run("report", "--frames", "all").stdout
    for words in ["report", "--function"], ["report", "--callers"], ["annotate"]:
        assert "add --frames all" in sonde.run(*words, "PyNumber_Add", status=1).stderr


def test_each_sample_of_a_timeline_keeps_its_time_and_stack(sonde):
    path = mixed().save(sonde.folder / "sonde.data")
    query = "SELECT symbol FROM timeline ORDER BY time_ns"
    once = ["Cart.total"] * 5 + ["malloc"] * 2 + ["[garbage collector]"] + ["Py_Initialize"] * 3
    assert sonde.run("sql", "--format", "csv", path, path, query).stdout.splitlines() == [
        "symbol", *once, *once]


def self_of(sonde, *options):
    rows = Capture(sonde, "sonde.data").report(*options)["rows"]
    return {row["symbol"]: row["self"] for row in rows if row["self"]}


@pytest.mark.parametrize("own, library", [
    (script("take", "/usr/lib/python3.11/site-packages/pool.py"),
     script("Condition.wait", "/usr/lib/python3.11/threading.py")),
    (java("com.example.Pool.take"), java("jdk.internal.misc.Unsafe.park")),
    (javascript("take", "/srv/pool.js"), javascript("readSync", "node:fs")),
    (go("main.take"), go("net/http.(*body).Read")),
], ids=lambda code: code.name)
def test_a_wait_and_its_waker_count_for_the_users_own_function(sonde, own, library):
    give = own._replace(name="give")
    made = WakeBuilder().wait([own, library, interpreter("lock"), libc("sem_wait"), *SLEEP], 0, 8)
    made.wake(THREAD, [give, library, interpreter("unlock"), libc("sem_post"), *WAKE], HOLDER)
    made.wait([library, interpreter("lock"), libc("sem_wait"), *SLEEP], 8, 10)
    made.save(sonde.folder / "sonde.data")
    for frames in "folded", "all":
        assert self_of(sonde, "--frames", frames) == {own.name: 8, library.name: 2}
        assert self_of(sonde, "--frames", frames, "--wakers") == {"give": 8, "[still waiting]": 2}
    assert (";unlock;" in sonde.run("export", "--wakers").stdout) == (not own.language)


def test_a_printed_trace_has_the_lines_of_scripts_and_is_folded_too(sonde):
    made = TraceBuilder()
    load = script("_Z4load\x1b", "/srv/app.py", 12, 10)
    made.call("close", 1, frames=[interpreter("Py_Main"), EVAL, load, interpreter("os_close")])
    made.call("close", 2, frames=[interpreter("Py_Main")])
    path = made.save(sonde.folder / "t.data")

    def frames(*options):
        lines = sonde.run("trace", "-i", path, *options).stdout.splitlines()
        return [line.strip().partition("+")[0] for line in lines if "close(" not in line]

    line = "_Z4load\\x1b /srv/app.py:12"
    assert frames() == frames("--max-stack", 1) == [line, "Py_Main"]
    assert frames("--frames", "all") == ["os_close", line, EVAL.name, "Py_Main", "Py_Main"]
    calls = map(json.loads, sonde.run("trace", "-i", path, "--format", "json").stdout.splitlines())
    assert [[(f["symbol"], f["language"], f["line"]) for f in call["stack"]] for call in calls] == [
        [(load.name, "python", 12)], [("Py_Main", None, 0)]]
    assert stacks(sonde, path) == {"_Z4load\\x1b;close_[k]": 1, "Py_Main;close_[k]": 1}


def test_tools_for_machine_code_see_the_interpreter_and_compiled_methods(sonde):
    made = Slice().ran([EVAL, script("main", "/srv/app.py", 2, 1)], 7)
    path = made.ran([interpreter("call_stub"), java("Shop.main")], 3).into(sonde)
    lines = tool(sonde, "opreport", "-l", "--no-header").stdout.splitlines()
    assert [(line.split()[0], line.split()[-1]) for line in lines] == [
        ("7", EVAL.name), ("3", "Shop.main")]
    said = sonde.run("export", "-o", "gmon.out", path).stderr
    assert f"`gprof {EVAL.image}`, and leaves out the 30.0%" in said


def test_copies_of_a_capture_keep_languages_and_the_runtimes_marks(sonde):
    path = Slice().ran([EVAL, script("main")], 7).ran([go("main.main")], 3).into(sonde)
    sonde.run("archive", path)
    tool(sonde, "oparchive", "-o", "copy", "tgid:10")
    for copy in "sonde.archive", *(sonde.folder / "copy").rglob("*.data"):
        rows = Capture(sonde, copy).report()["rows"]
        assert {row["symbol"]: row["language"] for row in rows} == {
            "main": "python", "main.main": "go"}
    assert copy != "sonde.archive"
