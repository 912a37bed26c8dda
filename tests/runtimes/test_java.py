"""HotSpot's frames, on each engine."""

import functools
import re
import shutil

import pytest

from support.drivers.record import whole
from support.drivers.scopes import finish, measuring, target
from support.drivers.trace import calls, parse
from support.harness import PROGRAMS, Capture, need, open_folder, run, samples
from support.targets.cases import commonest

SOURCES = PROGRAMS / "runtimes"
CLASSES = ["Chains", "PluginXxx", "Reload", "Witness"]
UNKNOWN = "[unknown]"
HEAP = "[frames in the heap]"
LAMBDA = "Chains$$Lambda.applyAsLong"
VIA_HANDLE = "Chains.viaHandle\U0001d49c"
PHASES = ["inlining", "dispatch", "handles", "exceptions", "intrinsics", "jni"]
# Every call that one function of Chains.java can make to another.
CALLEES = {
    None: ["Chains.main", "Chains.<clinit>"],
    "Chains.<clinit>": [f"Chains${shape}.<init>" for shape in ("Square", "Circle", "Line")],
    "Chains.main": ["Chains.run"],
    "Chains.run": [f"Chains.{phase}" for phase in [*PHASES, "collect", "sleep"]],
    "Chains.inlining": ["Chains.spin"],
    "Chains.spin": ["Chains.spin"],
    "Chains.dispatch": ["Chains.descend", "Chains$Square.area", "Chains$Circle.area",
                        "Chains$Line.area"],
    "Chains.descend": ["Chains.descend"],
    "Chains.handles": [LAMBDA, "Chains$$Lambda.<init>", VIA_HANDLE],
    LAMBDA: ["Chains.lambda$handles$0"],
    "Chains.lambda$handles$0": ["Chains.spin"],
    VIA_HANDLE: ["Chains.spin"],
    "Chains.exceptions": ["Chains.raise"],
    "Chains.raise": ["Chains.raise"],
    "Chains.intrinsics": ["Chains.copy"],
    "Chains.jni": ["Chains.down"],
    "Chains.down": ["Java_Chains_down"],
    "Java_Chains_down": ["Chains.up"],
    "Chains.up": ["Chains.spin"],
}
LEAVES = [
    ("Chains.inlining", "Chains.spin", "Chains.spin"),
    ("Chains.dispatch",),
    ("Chains.handles", LAMBDA, "Chains.spin"),
    ("Chains.handles", VIA_HANDLE, "Chains.spin"),
    ("Chains.exceptions",),
    ("Chains.intrinsics",),
    ("Chains.jni", "Chains.down", "Java_Chains_down", "Chains.up", "Chains.spin"),
]
# Programs end with a sleep, so that a sonde that is short of CPU can still read their memory.
WAITS_AND_WORK = ["collect", "sleep", "inlining", "sleep"]
EXACT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]


@pytest.fixture(scope="module")
def build():
    """Gives the folder with the programs' classes for an installation. Every user can read it."""
    with open_folder() as root:
        @functools.cache
        def classes(java):
            run([java.tool("javac"), "-J-XX:TieredStopAtLevel=1", "-d", root / str(java),
                 *(SOURCES / f"{name}.java" for name in CLASSES)], umask=0o022)
            return root / str(java)

        yield classes


@pytest.fixture
def jvm(java, build):
    """The start of a command that runs one of the programs."""
    return [java.program, "-cp", build(java), "-XX:+PerfDisableSharedMem"]


def line_of(name, mark):
    return next(number for number, line in enumerate((SOURCES / name).read_text().splitlines(), 1)
                if line.endswith(f"// line: {mark}"))


def assert_possible(stacks):
    """A truncated stack may lack outer frames, but no stack has a call that the program lacks."""
    for stack in stacks:
        own = [frame for frame in stack.frames if "Chains" in frame or frame == UNKNOWN]
        for caller, callee in zip([UNKNOWN if stack.truncated else None, *own], own):
            assert UNKNOWN in (caller, callee) or callee in CALLEES.get(caller, []), stack


def assert_nearly_all_are_whole_and_named(stacks, share):
    broken = [stack for stack in stacks if stack.truncated or stack.holds(UNKNOWN)]
    assert samples(broken) <= (1 - share) * samples(stacks), commonest(broken)


def test_each_kind_of_call_has_its_frames(sampler, jvm):
    library = sampler.sonde.compile("runtimes/chains_jni.c", "-shared", "-fPIC")
    capture = sampler.record(*jvm, f"-Dlibrary={library}", "Chains", 120, *PHASES, "handles",
                             "sleep")
    stacks = capture.stacks()
    assert_possible(stacks)
    assert_nearly_all_are_whole_and_named(stacks, 0.99)
    for leaf in LEAVES:
        assert whole(stacks, "start_thread", "Chains.main", *leaf) >= 10, leaf
    assert any(re.fullmatch(r"\[.*arraycopy.*\]", stack.frames[-1]) for stack in stacks)

    # The JVM's own frames show only on request.
    assert not samples(stacks, "call_helper", "Chains.main")
    assert whole(capture.stacks("--frames", "all"), "call_helper", "Chains.main",
                 "Java_Chains_down", "call_helper", "Chains.up") == whole(stacks, "Chains.up")
    assert sum(" ".join(EXACT) in note for note in capture.info()["notes"]) == 1


def test_lines_are_exact_if_the_jvm_records_them(sonde, jvm):
    capture = sonde.record(*jvm, *EXACT, "Chains", 300, "inlining", "sleep", flags=["-F", 999])
    rows = capture.report("--by", "line", "--all")["rows"]
    hottest = next(row for row in rows if row["language"] == "java")
    assert (hottest["symbol"], hottest["file"], hottest["line"]) == (
        "Chains.spin", "Chains.java", line_of("Chains.java", "spin"))
    stacks = capture.stacks()
    assert whole(stacks, *LEAVES[0]) > 0.9 * samples(stacks, "Chains.inlining") > 200
    overloads = [row for row in capture.report("--all")["rows"] if row["symbol"] == "Chains.spin"]
    assert len(overloads) == 2
    assert not any(EXACT[1] in note for note in capture.info()["notes"])


def test_classes_and_code_that_take_the_place_of_others_have_their_own_names(sampler, jvm):
    capture = sampler.record(*jvm, "-Xmx16m", "-XX:ReservedCodeCacheSize=3m", "-Xbatch",
                             "Reload", 18)
    stacks = [stack for stack in capture.stacks() if stack.holds("Reload.main")]
    for stack in stacks:
        own = [frame for frame in stack.frames if re.match(r"Plugin|Reload\.call", frame)]
        assert len(set(re.findall(r"(?:call|Plugin)([ABC])", " ".join(own)))) <= 1, stack
        assert len(set(re.findall(r"Plugin\w+", " ".join(own)))) <= 1, stack
        methods = [frame.rpartition(".")[2] for frame in own[1:] if "init>" not in frame]
        assert stack.holds(UNKNOWN) or methods == ["run", "middle", "leaf"][:len(methods)], stack
    leaves = {stack.frames[-1] for stack in stacks if not stack.truncated}
    assert sum(leaf.endswith(".leaf") for leaf in leaves) >= 6


def assert_waits_and_work(stacks):
    assert_possible(stacks)
    assert whole(stacks, "Chains.main", "Chains.sleep", "java.lang.Thread.sleep") > 250
    assert whole(stacks, "Chains.main", *LEAVES[0]) > 50
    assert whole(stacks, "Chains.collect", "java.lang.Runtime.gc", "[garbage collector]") > 0


def test_a_running_program_has_its_frames_in_waits_too(sampler, jvm):
    sonde = sampler.sonde
    with target(sonde, *jvm, "Chains", 100, "wait", *WAITS_AND_WORK) as server:
        with measuring(sonde, "record", "-F", 999, "--wall", "-p", server.pid):
            finish(server)
    assert_waits_and_work(Capture(sonde, sonde.folder / "sonde.data").stacks())


def test_a_container_has_the_same_frames(root_sonde, java, jvm, folder):
    need("unshare")
    contain = ["unshare", "--pid", "--mount", "--fork", "--mount-proc"]
    if run([*contain, "true"], status=None).returncode:
        pytest.skip("cannot make namespaces here")
    # Outside, there is nothing at the path from which it loads libjvm.
    (folder / "jdk").mkdir()
    script = 'mount --bind "$0" jdk && exec jdk/bin/java "$@"'
    capture = root_sonde.record(*contain, "sh", "-c", script, java.tool("java").parents[1],
                                *jvm[1:], "Chains", 100, *WAITS_AND_WORK,
                                flags=["-F", 999, "--wall"])
    assert_waits_and_work(capture.stacks())


def is_hidden(name):
    """Whether Java leaves the method out of its own stack traces."""
    return "$$Lambda" in name or name.startswith(("[", "java.lang.invoke."))


def test_a_trace_has_the_stacks_that_java_reports(tracer, jvm):
    done = tracer.run("--stacks", "-e", "openat", "--format", "json", "-o", "trace.out", "--",
                      *jvm, "-Xbatch", "-XX:CompileThresholdScaling=0.3", "Witness")
    expected = [line.split() for line in done.stdout.splitlines()]
    traced = [call for call in calls(parse((tracer.sonde.folder / "trace.out").read_text()))
              if call["args"]["filename"] == "/dev/null"]
    assert len(traced) == len(expected) > 100
    for call, stack in zip(traced, expected):
        frames = [frame for frame in call["stack"]
                  if frame["language"] == "java" and not is_hidden(frame["symbol"])]
        inner = [frame["symbol"] for frame in frames].index("Witness.witness")
        assert not call["truncated"]
        assert (frames[inner - 1]["symbol"], frames[inner - 1]["file"]) == (
            "java.io.FileInputStream.<init>", "java/io/FileInputStream.java")
        assert frames[inner]["line"] == line_of("Witness.java", "open")
        assert [f"{frame['symbol']}:{frame['line']}" for frame in frames[inner + 1:]] == stack[1:]


def test_a_virtual_thread_is_whole_or_marks_its_missing_frames(sonde, java):
    version = run([java.program, "--version"]).stdout.split()[1]
    if int(re.match(r"\d+", version)[0]) < 21:
        pytest.skip("needs Java 21")
    shutil.copy(SOURCES / "Fibers.java", sonde.folder)
    run([java.tool("javac"), "Fibers.java"], cwd=sonde.folder)
    capture = sonde.record(java.program, "Fibers", flags=["-F", 999])
    stacks = capture.stacks()
    assert whole(stacks, "start_thread", "Fibers.task", "Fibers.before", "Fibers.spin") > 20
    resumed = [stack for stack in stacks if stack.holds("Fibers.after", "Fibers.spin")]
    assert samples(resumed) > 20
    for stack in resumed:
        if not stack.truncated:
            assert stack.frames.count("Fibers.after") == 101 and not stack.holds(HEAP), stack
    carried = [stack for stack in resumed
               if stack.holds("start_thread", "jdk.internal.vm.Continuation.run", HEAP)]
    assert samples(carried) > 0.9 * samples(resumed)
    for stack in carried:
        gap = stack.frames.index(HEAP)
        assert stack.frames[gap - 1] == "jdk.internal.vm.Continuation.run", stack
        assert stack.frames[gap + 1] == "Fibers.after", stack
    assert any("virtual threads" in note for note in capture.info()["notes"])


def test_an_unknown_version_has_native_frames_and_a_note(sonde):
    capture = sonde.record(sonde.compile("runtimes/future_jvm.c", "-rdynamic"))
    stacks = capture.stacks()
    assert samples(stacks, "JVM_Work") > 50 and not whole(stacks, "JVM_Work")
    assert any("only for usual builds of Java 11 to 25" in note for note in capture.info()["notes"])
