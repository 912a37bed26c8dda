"""Profiles for clang and BOLT, checked by the numbers that the real tools get from them."""

import collections
import platform
import re
import shutil

import pytest

from support.harness import run
from support.tools.llvm import llvm_tool

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the translator")

ROUNDS = 4000
FLAGS = ("-g", "-fdebug-info-for-profiling", "-Wl,-q")
LAYOUTS = ["pie", "no-pie", "lld", "library"]


def build(sonde, layout, *flags, name="split"):
    """Returns the program, the file that has split(), and the options that choose that file."""
    def link(*more, output=name):
        return sonde.compile("optimise/split.c", *FLAGS, *flags, *more, output=output,
                             compiler="clang")

    if layout == "library":
        library = link("-DLIBRARY", "-shared", "-fPIC", output="libsplit.so")
        return link("-DCALLER", library), library, ("--image", "libsplit.so")
    program = link(*{"pie": ["-fPIE", "-pie"], "no-pie": ["-fno-pie", "-no-pie"],
                     "lld": ["-fPIE", "-pie", "-fuse-ld=lld"]}[layout])
    return program, program, ()


def trace(sonde, *command, flags=(), output="sonde.data"):
    return sonde.run("branches", "--engine", "exact", "-o", output, *flags, "--", *command).stdout


def profgen(sonde, file, *options):
    """For each function: how often it was called, and the count of its hottest line."""
    sonde.run("export", "--format", "brstack", "-o", "brstack", *options)
    run([llvm_tool("llvm-profgen"), f"--binary={file}", "--perfscript=brstack", "--format=text",
         "--output=profile"], cwd=sonde.folder)
    text = (sonde.folder / "profile").read_text()
    return {name: (int(calls), max(map(int, re.findall(r"^ [\d.]+: (\d+)", body, re.M))))
            for name, calls, body in re.findall(r"^(\w+):\d+:(\d+)\n((?: .*\n)+)", text, re.M)}


def perf2bolt(sonde, file, *options):
    """How often each function was entered."""
    sonde.run("export", "--format", "bolt", "-o", "bolt", *options)
    done = run([llvm_tool("perf2bolt"), file, "--pa", "-p", "bolt", "-o", "fdata"],
               cwd=sonde.folder)
    assert re.search(r"mismatching disassembled function contents: 0\b", done.stdout + done.stderr)
    calls = collections.Counter()
    for line in (sonde.folder / "fdata").read_text().splitlines():
        *_, target, offset, _, count = line.split()
        calls[target.split("/")[0]] += int(count) if offset == "0" else 0
    return calls


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_full_trace_gives_both_tools_the_exact_counts(sonde, layout):
    program, file, options = build(sonde, layout)
    trace(sonde, program, ROUNDS)
    counts = profgen(sonde, file, *options)
    assert (counts["often"], counts["seldom"]) == ((3000, 3000), (1000, 1000))
    calls = perf2bolt(sonde, file, *options)
    assert (calls["often"], calls["seldom"], calls["split"]) == (3000, 1000, 1)


def test_excerpts_keep_the_split(sonde):
    program, _, _ = build(sonde, "pie")
    trace(sonde, program, 100 * ROUNDS, flags=("--sample", "1009"))
    counts, calls = profgen(sonde, program), perf2bolt(sonde, program)
    assert counts["seldom"][1] > 1000
    assert counts["often"][1] / counts["seldom"][1] == pytest.approx(3, rel=0.02)
    assert calls["often"] / calls["seldom"] == pytest.approx(3, rel=0.02)


def test_clang_builds_with_the_profile(sonde):
    program, _, _ = build(sonde, "pie")
    output = trace(sonde, program, ROUNDS)
    profgen(sonde, program)
    use = "-fprofile-sample-use=profile"
    assert run([build(sonde, "pie", use, name="fast")[0], ROUNDS]).stdout == output
    code = build(sonde, "pie", use, "-S", "-emit-llvm", name="fast.ll")[0].read_text()
    weights = re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)', code)
    assert any(int(b) / int(a) == pytest.approx(3, rel=0.01) or
               int(a) / int(b) == pytest.approx(3, rel=0.01) for a, b in weights), weights


@pytest.mark.parametrize("layout", ["pie", "no-pie", "library"])
def test_what_bolt_writes_runs(sonde, layout):
    program, file, options = build(sonde, layout)
    output = trace(sonde, program, ROUNDS)
    perf2bolt(sonde, file, *options)
    done = run([llvm_tool("llvm-bolt"), file, "-o", "bolted", "-data=fdata",
                "-reorder-blocks=ext-tsp", "-reorder-functions=hfsort"], cwd=sonde.folder)
    assert int(re.search(r"(\d+) out of \d+ functions .* non-empty execution", done.stdout)[1]) >= 3
    shutil.move(sonde.folder / "bolted", file)
    assert run([program, ROUNDS]).stdout == output


def test_processes_and_captures_add_up_wherever_they_were_loaded(sonde):
    program, _, _ = build(sonde, "pie")
    trace(sonde, "sh", "-c", f"{program} {ROUNDS}; {program} {ROUNDS}")
    trace(sonde, program, ROUNDS, output="more.data")
    both = ("sonde.data", "more.data")
    assert profgen(sonde, program, *both)["often"] == (9000, 9000)
    assert perf2bolt(sonde, program, *both)["often"] == 9000
    assert f"that is {program}, the busiest of 2" in sonde.run("export", "-f", "bolt").stderr


def test_programs_at_one_address_stay_apart(sonde):
    one, two = (build(sonde, "no-pie", name=name)[0] for name in ("one", "two"))
    trace(sonde, "sh", "-c", f"{one} 400; {two} 40")
    assert profgen(sonde, one)["often"] == (300, 300)
    assert profgen(sonde, two)["often"] == (30, 30)
    assert perf2bolt(sonde, two, "--image", "two")["often"] == 30
    refusal = sonde.run("export", "-f", "bolt", "--image", "???", status=1).stderr
    assert "one file at a time" in refusal


def bolt_ranges(sonde):
    lines = [line.split() for line in sonde.run("export", "-f", "bolt").stdout.splitlines()]
    return {(int(line[1], 16), int(line[2], 16)) for line in lines if line[0] != "B"}


def brstack_ranges(sonde):
    """Those within a program that is not position-independent."""
    ranges = set()
    for line in sonde.run("export", "-f", "brstack").stdout.splitlines():
        stack = [(int(a, 16), int(b, 16)) for a, b in re.findall(r"0x(\w+)/0x(\w+)/", line)]
        ranges |= {(older[1], newer[0]) for newer, older in zip(stack, stack[1:])}
    return {ends for ends in ranges if min(ends) < 1 << 32}


@pytest.mark.parametrize("flags", [(), ("--sample", "101")])
def test_signals_and_gaps_make_no_false_ranges(sonde, flags):
    program, _, _ = build(sonde, "no-pie")
    trace(sonde, program, ROUNDS, "ticking", flags=flags)
    listing = run(["objdump", "-d", "--no-show-raw-insn", program]).stdout
    code = {int(at, 16): name for at, name in re.findall(r"^ +(\w+):\t(\w+)", listing, re.M)}
    for ranges in bolt_ranges(sonde), brstack_ranges(sonde):
        assert len(ranges) >= 5
        for start, end in ranges:
            assert start <= end and code[end].startswith(("j", "call", "ret"))
            passed = {name for at, name in code.items() if start <= at < end}
            assert not passed & {"jmp", "call", "ret"}
    perf2bolt(sonde, program)


def test_a_loop_folds_into_a_few_lines(sonde):
    program, _, _ = build(sonde, "pie")
    trace(sonde, program, 100 * ROUNDS)
    text = sonde.run("export", "-f", "brstack", "--image", "split").stdout
    assert text.startswith("PERF_RECORD_MMAP2 ") and len(text.splitlines()) < 50


@pytest.mark.parametrize("name", ["brstack", "bolt"])
def test_refusals(sonde, name):
    sonde.run("calls", "--", "true")
    assert "sonde branches" in sonde.run("export", "-f", name, status=1).stderr
    trace(sonde, "true")
    assert "no times" in sonde.run("export", "-f", name, "--from", "1", status=1).stderr
    assert "absent" in sonde.run("export", "-f", name, "--image", "absent", status=1).stderr
