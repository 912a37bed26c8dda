"""CPython's frames, on each engine."""

import json
import re
import sys
from pathlib import Path

import pytest

from support.drivers.record import under, whole
from support.drivers.scopes import finish, measuring, target
from support.drivers.trace import calls, parse
from support.harness import Capture, need, run, samples
from support.targets.cases import commonest
from support.tools.runtimes import line_of

UNKNOWN = "[unknown]"
MAIN = ("<module>", "run_all", "repeat")
# The whole Python part of the stack of each leaf of shapes.py, apart from the standard library.
SHAPES = [
    (*MAIN, "Pricing.apply_rules"),
    (*MAIN, "construct", "Pricing.__init__"),
    (*MAIN, "consume", "delegate", "produce"),
    (*MAIN, "run_loop", "serve", "fetch"),
    (*MAIN, "enclose", "enclose.<locals>.größe_三"),
    (*MAIN, "sort_in_c", "compare"),
    (*MAIN, *["descend"] * 601, "bottom"),
    (*MAIN, "clean_up"),
    (*MAIN, "compile_text"),
    (*MAIN, "in_child"),
    ("repeat", "in_thread"),
    (*MAIN, "alternate", "left", "left_leaf"),
    (*MAIN, "alternate", "right", "right_leaf"),
    (*MAIN, "alternate", "right", "right_key"),
    (*MAIN, "regenerate", "<module>"),
    (*MAIN, "recompile", "near", "<module>"),
    (*MAIN, "recompile", "far", "<module>"),
    (*MAIN, "run_cancel", "cancel"),
    (*MAIN, "run_cancel", "await_twice", "await_tidy", "tidy"),
]
OWN_NAMES = {name for shape in SHAPES for name in shape}


def own_frames(stack):
    return tuple(frame for frame in stack.frames if frame in OWN_NAMES)


def assert_possible(stacks, shapes):
    """The program's frames are the start of a shape, and code that was made calls its own twin."""
    for stack in stacks:
        if stack.holds("repeat") and not stack.holds(UNKNOWN):
            own = own_frames(stack)
            assert any(shape[:len(own)] == own for shape in shapes), stack
        assert len(set(re.findall(r"(?:inner|outer)_(\d+)", " ".join(stack.frames)))) <= 1, stack


def test_each_kind_of_frame_has_its_name_place_and_line(sampler, python, script):
    program = script("shapes.py")
    capture = sampler.record(python.program, program, 0.08)
    assert capture.recording.stdout == "done\n"
    stacks = capture.stacks()
    # In a cancellation, Python 3.8 leaves out the awaiting coroutines, and 3.9 all but one caller.
    version = run([python.program, "--version"]).stdout.split(".")[1]
    unlinked = [(*MAIN, "run_cancel", name) for name in ("tidy", "await_tidy")]
    assert_possible(stacks, SHAPES + (version == "8") * unlinked)
    callers, inner = {"8": ("Handle._run", "tidy"), "9": (UNKNOWN, "await_tidy;tidy")}.get(
        version, ("Handle._run", "await_twice;await_tidy;tidy"))
    tidying = [stack for stack in stacks if stack.holds("sweep")]
    assert whole(tidying, callers, "tidy") == samples(tidying) > 20
    assert all(inner in ";".join(stack.frames) for stack in tidying), commonest(tidying)
    stacks = [stack for stack in stacks if stack not in tidying]
    for shape in SHAPES[:11]:
        assert whole(stacks, *shape) >= max(20, 0.99 * samples(stacks, shape[-1])), shape
    assert whole(stacks, "alternate") > 100 and whole(stacks, "regenerate") > 40
    assert sum(s.count for s in stacks if any("inner_" in frame for frame in s.frames)) > 20
    assert samples(stacks, UNKNOWN) <= 0.03 * samples(stacks), commonest(
        [stack for stack in stacks if stack.holds(UNKNOWN)])

    if sampler.engine == "perf":  # most samples share a stop, and `diff` has to know
        facts = capture.info()
        assert 0.5 * facts["samples"] < facts["thinned"] < facts["stopped_for_runtime"]

    # Other libraries stay in their places, and the interpreter's own frames only on request.
    assert samples(stacks, "sort_in_c", "qsort_r", "compare") == samples(stacks, "compare")
    for caller, marker in ("clean_up", "[garbage collector]"), ("compile_text", "[compiler]"):
        assert samples(stacks, caller, marker) > 0.8 * samples(stacks, caller), marker
    assert not [frame for stack in stacks if stack.holds("repeat") for frame in stack.frames
                if frame in ("_PyEval_EvalFrameDefault", "Py_RunMain")]
    everything = capture.stacks("--frames", "all")
    assert whole(everything, "Py_RunMain", "<module>", "qsort_r", "compare") == samples(
        stacks, "compare")

    rows = capture.report("--by", "line", "--all")["rows"]
    for name in ("apply_rules", "__init__", "produce", "fetch", "größe_三", "compare", "bottom"):
        hottest = next(row for row in rows if row["symbol"].rpartition(".")[2] == name)
        assert (hottest["file"], hottest["line"], hottest["language"]) == (
            str(program), line_of(program, f"# {name}"), "python")
    for row in rows:
        if made := re.match(r"inner_(\d+)", row["symbol"]):
            assert row["file"] == f"made_{made[1]}.py" and row["line"] in (1, 1 + int(made[1]))
    for caller, line in ("near", 11), ("far", 21):
        rows = capture.report("--by", "line", "--all", "--function", caller)["rows"]
        assert {row["line"] for row in rows if row["file"] == "<text>"} - {0, 1} == {line}


def assert_waits_and_work(stacks):
    assert whole(stacks, "<module>", "nap") > 150
    assert whole(stacks, "<module>", "work") > 150
    assert whole(stacks, "Thread.run", "wait_for_event", "Event.wait") > 300
    assert samples(stacks, UNKNOWN) <= 0.02 * samples(stacks)


def test_a_running_program_has_its_frames_in_waits_too(sampler, python, script):
    sonde = sampler.sonde
    with target(sonde, python.program, script("serve.py")) as server:
        with measuring(sonde, "record", "-F", 999, "--wall", "-p", server.pid):
            finish(server)
    assert_waits_and_work(Capture(sonde, sonde.folder / "sonde.data").stacks())


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
def test_a_container_has_the_same_frames(root_sonde, python, script, engine):
    need("unshare")
    contain = ["unshare", "--pid", "--mount", "--fork", "--mount-proc"]
    if run([*contain, "true"], status=None).returncode:
        pytest.skip("cannot make namespaces here")
    capture = root_sonde.record(*contain, python.program, script("serve.py"),
                                flags=["-F", 999, "--wall", "--engine", engine])
    assert_waits_and_work(capture.stacks())


def test_the_daemon_has_old_and_short_lived_programs(daemon, python, script):
    daemon.sonde.need_sampler("bpf")
    brief = "def brief(): sum(range(1000000))\nbrief()"
    with target(under(daemon.sonde, *daemon.within()), python.program, script("serve.py")) as old:
        daemon.start()
        finish(old)
    for _ in range(25):
        run(daemon.within(python.program, "-S", "-c", brief))
    daemon("stop")
    stacks = daemon.session().stacks()
    assert whole(stacks, "<module>", "work") > 150
    assert whole(stacks, "<module>", "brief") > 4 * samples(stacks, UNKNOWN)
    assert daemon.session().info()["stopped_ns"] == 0


def test_a_trace_names_the_line_that_opened_a_file(tracer, python, script):
    program = script("serve.py")
    events = tracer.events("--stacks", "-e", "openat", "--", python.program, program)
    last = [call for call in calls(events) if call["args"]["filename"] == str(program)][-1]
    frames = [frame for frame in last["stack"] if frame.get("file") == str(program)]
    assert [(frame["symbol"], frame["line"]) for frame in frames] == [
        ("open_own_source", line_of(program, '"rb"):')),
        ("<module>", len(program.read_text().splitlines()))]


def test_stacks_in_the_standard_library_are_those_that_python_reports(tracer, python, script):
    done = tracer.run("--stacks", "-e", "getppid", "--format", "json", "-o", "trace.out", "--",
                      python.program, script("witness.py"))
    expected = json.loads(done.stdout)
    traced = calls(parse((tracer.sonde.folder / "trace.out").read_text()))
    assert len(traced) == len(expected) > 200
    for call, stack in zip(traced, expected):
        frames = [frame for frame in call["stack"] if frame["language"] == "python"]
        assert frames[0]["symbol"] == "witness" and not call["truncated"]
        assert len(frames) == 1 + len(stack)
        for frame, (name, file, line) in zip(frames[1:], stack):
            # Before 3.11, Python reports only the last part of a name.
            assert f".{frame['symbol']}".endswith(f".{name}")
            assert (frame["file"], frame["line"] or 0) == (file, line or 0)


GREENLETS = """
import greenlet, time
def spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end: sum(range(10000))
def task(): spin()
def start(): greenlet.greenlet(task).switch()
max([1], key=lambda _: start())
"""


def test_a_greenlet_has_a_stack_of_its_own(sampler):
    if run([sys.executable, "-c", "import greenlet"], status=None).returncode:
        pytest.skip("greenlet is not installed")
    stacks = sampler.record(sys.executable, "-c", GREENLETS).stacks()
    own = [stack for stack in stacks if stack.holds("spin")]
    assert whole(own, "task", "spin") == samples(own) > 50
    assert all("greenlet" in frame.lower() for stack in own
               for frame in stack.frames[:stack.frames.index("task")]), commonest(own)


def test_a_trampoline_for_perf_is_folded(sonde, python):
    if "trampoline" not in run([python.program, "-c", "import sys; print(dir(sys))"]).stdout:
        pytest.skip("needs Python 3.12")
    code = "import os\ndef f(): sum(range(10**7))\nf(); print(os.getpid())"
    capture = sonde.record(python.program, "-X", "perf", "-c", code)
    Path(f"/tmp/perf-{int(capture.recording.stdout)}.map").unlink()
    assert any("py::f:" in frame for s in capture.stacks("--frames", "all") for frame in s.frames)
    assert {tuple(s.frames[s.frames.index("<module>"):][:2]) for s in capture.stacks()
            if s.holds("f")} == {("<module>", "f")}


def test_without_bpf_or_stops_the_frames_are_marked_unknown(user_sonde):
    # Blocks that are smaller than a huge page take some 24,000 faults, and starting Python 1,000.
    program = "def f(): [bytearray(10**6) for _ in range(100)]\nf()"
    capture = user_sonde.record(sys.executable, "-c", program,
                                flags=["-e", "page-faults", "-c", "100"])
    stacks = capture.stacks()
    assert samples(stacks, UNKNOWN) > 0.5 * samples(stacks) and not samples(stacks, "f")
    assert any("some script frames are unknown" in note for note in capture.info()["notes"])


def test_an_unknown_version_has_native_frames_and_a_note(sonde):
    program = sonde.compile("runtimes/future_python.c", "-rdynamic")
    capture = sonde.record(program)
    assert whole(capture.stacks(), "main", "PyEval_EvalCode") > 50
    assert any("it is Python 3.99" in note for note in capture.info()["notes"])
