"""V8's frames in Node, on each engine."""

import json
import re
import shutil

import pytest

from support.drivers.record import prioritised, whole
from support.drivers.scopes import finish, measuring, target
from support.drivers.trace import calls, parse
from support.harness import Capture, run, samples
from support.targets.cases import commonest
from support.tools.runtimes import line_of

UNKNOWN = "[unknown]"
WASM = "[WebAssembly]"
# What `repeat` calls in shapes.js, down to each leaf that takes much of its time.
HOT_SHAPES = [
    ("priceBasket", "applyRules"),
    ("named.größe_三",),
    ("sortInBuiltin", "compare"),
    ("consume", "produce"),
    ("callWasm", WASM, "calledFromWasm"),
    (*["descend"] * 301, "bottom"),
    ("inWorker",),
]
SHAPES = [
    *HOT_SHAPES,
    ("alternate", "left", "leftLeaf"),
    ("alternate", "right", "rightLeaf"),
    ("churn", "makeOdd", "odd"),
    ("churn", "makeEven", "even"),
    ("callWasm", WASM, WASM),  # its jump table
    ("match",),
    ("compress",),
    ("regenerate",),
]
OWN_NAMES = {name for shape in SHAPES for name in shape}


def assert_possible(stacks):
    """The program's frames are the start of a shape, and code that was made calls its own twin."""
    for stack in stacks:
        if stack.holds("repeat") and not stack.holds(UNKNOWN):
            own = tuple(frame for frame in stack.frames if frame in OWN_NAMES)
            assert any(shape[:len(own)] == own for shape in SHAPES), stack
        made = re.findall(r"(inner|outer)_(\d+)", " ".join(stack.frames))
        assert len({number for _, number in made}) <= 1, stack
        assert stack.truncated or stack.holds(UNKNOWN) or not made or made[0][0] == "outer", stack


def assert_shapes(capture):
    assert capture.recording.stdout == "done\n"
    stacks = capture.stacks()
    assert_possible(stacks)
    for shape in HOT_SHAPES:
        assert whole(stacks, "repeat", *shape) >= max(10, 0.97 * samples(stacks, shape[-1])), shape
    assert whole(stacks, "match", "[regular expression]") > 0.7 * samples(stacks, "match") > 10
    assert whole(stacks, "alternate") > 25 and whole(stacks, "churn") > 25
    assert whole(stacks) >= 0.98 * samples(stacks)
    # Functions that are freed within milliseconds cannot be proven if sonde is scheduled late.
    unknown = [stack for stack in stacks if stack.holds(UNKNOWN) and not stack.holds("regenerate")]
    assert samples(unknown) <= 0.02 * samples(stacks), commonest(unknown)
    return stacks


def test_each_kind_of_frame_has_its_name_place_and_line(sampler, node, script):
    program = script("shapes.js")
    capture = sampler.record(node.program, program, 80)
    stacks = assert_shapes(capture)

    # Other libraries stay in their places, and V8's and Node's own frames only on request.
    assert samples(stacks, "regenerate", "[garbage collector]") > 0
    assert samples(stacks, "[compiler]") > 0
    assert sum(s.count for s in stacks if s.holds("compress") and "deflate" in s.frames) > 0
    assert not [frame for stack in stacks if stack.holds("repeat") for frame in stack.frames
                if frame.startswith(("v8::", "node::", "Builtins_", "[jit]"))]
    everything = capture.stacks("--frames", "all")
    assert whole(everything, "Start", "repeat", "compare") == whole(stacks, "repeat", "compare")
    assert all(s.truncated or s.holds("repeat") or s.holds(UNKNOWN)
               for s in stacks if s.holds("sortInBuiltin"))

    rows = capture.report("--by", "line", "--all")["rows"]
    for name in (shape[-1] for shape in HOT_SHAPES):
        hottest = next(row for row in rows if row["symbol"] == name)
        assert (hottest["file"], hottest["line"], hottest["language"]) == (
            str(program), line_of(program, f"// {name}"), "javascript")
    for row in rows:
        if made := re.fullmatch(r"(?:inner|outer)_(\d+)", row["symbol"]):
            assert row["file"] == f"made_{made[1]}.js"


def test_a_worker_has_no_names_from_the_one_before(sonde, node, script):
    sonde = prioritised(sonde)  # a worker's names are gone once it has ended
    stacks = sonde.record(node.program, script("workers.js"), flags=["-F", 999]).stacks()
    assert_possible(stacks)
    for number in range(6):
        assert whole(stacks, f"outer_{number}", f"inner_{number}") > 5


def test_a_running_module_has_its_frames_in_waits_too(sampler, node, script, folder):
    sonde = sampler.sonde
    program = script("serve.mjs").rename(folder / "serve #1.mjs")  # its URL has escapes
    with target(sonde, node.program, program) as server:
        with measuring(sonde, "record", "-F", 999, "--wall", "-p", server.pid):
            finish(server)
    capture = Capture(sonde, sonde.folder / "sonde.data")
    assert whole(capture.stacks(), "nap") > 150 and whole(capture.stacks(), "work") > 150
    work = next(row for row in capture.report("--all")["rows"] if row["symbol"] == "work")
    assert (work["file"], work["line"]) == (str(program), line_of(program, "function work() {"))


def test_builtins_are_known_in_an_anonymous_copy(sonde, node, script, folder):
    """V8 copies its builtins to anonymous memory if its file has been deleted."""
    if node.release:
        pytest.skip("this Node has V8 in a library")
    shutil.copy(node.program, folder / "node")
    start = 'exec 3<node && rm node && exec /proc/self/fd/3 "$0" 60'
    assert_shapes(sonde.record("sh", "-c", start, script("shapes.js"), flags=["-F", 999]))


def test_the_daemon_has_no_wrong_names_although_it_reads_late(daemon, node, script):
    daemon.sonde.need_sampler("bpf")
    daemon.start()
    run(daemon.within(node.program, script("shapes.js"), 80))
    daemon("stop")
    stacks = daemon.session().stacks()
    assert_possible(stacks)
    assert whole(stacks, "repeat", "churn") > 25 and whole(stacks, "repeat", "compare") > 25


def test_a_trace_names_the_line_that_opened_a_file(tracer, node, script):
    program = script("serve.mjs")
    events = tracer.events("--stacks", "-e", "openat", "--", node.program, program)
    last = [call for call in calls(events) if call["args"]["filename"] == str(program)][-1]
    frames = [frame for frame in last["stack"] if frame.get("file") == str(program)]
    assert [(frame["symbol"], frame["line"]) for frame in frames] == [
        ("openOwnSource", line_of(program, "// opens")),
        ("(anonymous)", line_of(program, "openOwnSource();"))]


def test_stacks_in_every_tier_are_those_that_v8_reports(tracer, node, script):
    program = script("witness.js")
    done = tracer.run("--stacks", "-e", "getppid", "--format", "json", "-o", "trace.out", "--",
                      node.program, "--no-concurrent-recompilation", program)
    expected = json.loads(done.stdout)
    traced = calls(parse((tracer.sonde.folder / "trace.out").read_text()))
    assert len(traced) == len(expected) == 48
    for call, stack in zip(traced, expected):
        frames = [frame for frame in call["stack"] if frame["language"] == "javascript"]
        assert frames[0]["symbol"] == "witness" and not call["truncated"]
        assert [[frame.get("file"), frame.get("line")] for frame in frames[1:]] == stack


def test_an_unknown_version_has_native_frames_and_a_note(sonde):
    capture = sonde.record(sonde.compile("runtimes/future_v8.c", "-rdynamic"))
    assert whole(capture.stacks(), "main", "run_script") > 50
    assert any("V8 99.1" in note for note in capture.info()["notes"])
