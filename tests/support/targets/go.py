"""Builds the programs in tests/programs/runtimes/go, and knows which stacks they can have."""

import functools
import os

from support.drivers.record import whole
from support.harness import BINARY, PROGRAMS, open_folder, run, samples
from support.targets.cases import commonest

SOURCES = PROGRAMS / "runtimes/go"
STRIPPED = "-ldflags=-s -w"
MAIN = ("runtime.goexit", "runtime.main", "main.main")
# For each phase of `switches`, a stack that it has much of.
PHASES = {
    "compute": (*MAIN, "main.compute", "main.spin[...]", "main.mix"),
    "traceBack": (*MAIN, "main.traceBack", *["main.descend"] * 4, "runtime.Callers",
                  "runtime.systemstack", "runtime.callers.func1"),
    "readClock": (*MAIN, "main.readClock", "time.Now"),
    "growStacks": ("runtime.goexit", "main.grow", "main.recurse", "runtime.morestack",
                   "runtime.newstack", "runtime.copystack"),
    "yield": (*MAIN, "main.yield", "runtime.mcall", "runtime.gosched_m"),
    "fault": (*MAIN, "main.fault", "main.recoverFromFault", "main.load", "runtime.sigpanic",
              "main.recoverFromFault.func1"),
    "collect": ("runtime.goexit", "runtime.gcBgMarkWorker", "runtime.systemstack",
                "runtime.gcDrain"),
}
ROOTS = {"runtime.goexit", "runtime.mcall", "runtime.morestack", "runtime.mstart", "runtime.rt0_go",
         "runtime.clone", "_rt0_amd64", "_rt0_amd64_linux", "_rt0_arm64_linux"}
CALLBACK = ("crosscall2", "runtime.cgocallback")
FROM_C = (*CALLBACK, "main.goMiddle", "runtime.asmcgocall", "c_inner")
C_OUTER = (*MAIN, "runtime.asmcgocall", "c_outer")


@functools.cache
def built(go, package, flags, variables):
    """Go 1.20 and later compile the standard library too, so the cache outlasts the tests."""
    environment = os.environ | dict(variables) | {
        "GOCACHE": str(BINARY.parent / "go-cache"), "GOFLAGS": "-buildvcs=false", "GOPROXY": "off",
        "GOTOOLCHAIN": "local", "CGO_ENABLED": str(int(package == "cgo"))}
    with open_folder() as folder:
        run([go, "build", *flags, "-o", folder / "out", f"./{package}"], cwd=SOURCES,
            env=environment, timeout=600)
        return (folder / "out").read_bytes()


def build(go, package, folder, *flags, **variables):
    program = folder / package
    program.write_bytes(built(go, package, flags, tuple(({"CC": "gcc"} | variables).items())))
    program.chmod(0o755)
    return program


def line_of(comment):
    lines = (SOURCES / "switches/main.go").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def assert_possible(stack):
    """For a whole stack of `switches`."""
    assert stack.frames[0] in ROOTS or stack.frames[0].endswith("_[k]"), stack
    # Only the scheduler may begin at a switch, and it never runs on behalf of a goroutine.
    if stack.frames[0] in ("runtime.mcall", "runtime.morestack"):
        assert not stack.holds("runtime.copystack"), stack
    if stack.holds("runtime.schedule"):
        assert not stack.holds("runtime.goexit"), stack
    if stack.holds("runtime.gosched_m") and stack.holds("main.main"):
        assert stack.holds(*PHASES["yield"]) or stack.holds("runtime.GC"), stack
    if stack.holds("main.descend", "runtime.callers.func1"):
        assert stack.holds(*PHASES["traceBack"]) or stack.holds("runtime.mallocgc"), stack
    if stack.holds("main.recoverFromFault.func1"):
        assert stack.holds(*PHASES["fault"]), stack
    if stack.holds("runtime.gcBgMarkWorker", "runtime.systemstack", "runtime.gcDrain"):
        start = stack.frames[:stack.frames.index("runtime.systemstack")]
        assert [frame for frame in start if "gcBgMarkStartWorkers" not in frame] == [
            "runtime.goexit", "runtime.gcBgMarkWorker"], stack


def judge_switches(stacks, engine):
    for stack in stacks:
        if not stack.truncated:
            assert_possible(stack)
    for phase, frames in PHASES.items():
        assert whole(stacks, *frames) >= 3, phase
    assert whole(stacks, "runtime.mcall", "runtime.schedule") >= 3
    # Without BPF, a sample stays truncated if its phase is over before a stop can replace it.
    least = 0.8 if engine == "perf" else 0.97
    assert whole(stacks) >= least * samples(stacks), commonest([s for s in stacks if s.truncated])


def judge_callbacks(stacks, *callers):
    """For `cgo`, where each of `callers` has called goMiddle."""
    for leaf in (*FROM_C, "c_burn"), (*FROM_C, *CALLBACK, "main.goInner", "main.spin"):
        counts = [whole(stacks, *caller, *leaf) for caller in callers]
        assert min(counts) >= 20, (leaf, commonest(stacks))
        assert sum(counts) == whole(stacks, *leaf[leaf.index("c_inner"):])
