"""Go's names and stacks, on each engine."""

import struct

import pytest

from support.drivers.image_probe import ask
from support.drivers.record import whole
from support.drivers.trace import calls
from support.harness import Capture, need, perf_record, run, samples
from support.targets.go import (C_OUTER, MAIN, PHASES, SOURCES, STRIPPED, build, judge_callbacks,
                                judge_switches, line_of)

SOURCE = str(SOURCES / "switches/main.go")


def test_a_stripped_program_has_names_lines_and_stacks_across_each_switch(sampler, go):
    program = build(go.program, "switches", sampler.sonde.folder, STRIPPED)
    # Without BPF a phase gets some 20 stops, and only a quarter of those in `yield` find its stack.
    capture = sampler.record(program, 120, *PHASES, "yield", "yield")
    judge_switches(capture.stacks(), sampler.engine)
    rows = [row for row in capture.report("--by", "line", "--all")["rows"]
            if row["image"].endswith("switches")]
    assert {row["language"] for row in rows} == {"go"}
    assert not [row for row in rows if row["symbol"].endswith(".abi0")]
    places = {(row["symbol"], row["line"]) for row in rows if row["file"] == SOURCE}
    assert places >= {("main.mix", line_of("the inlined line")),
                      ("main.spin[...]", line_of("the inlining line")),
                      ("main.load", line_of("the faulting line"))}


def test_idle_threads_have_whole_stacks(sampler, go):
    program = build(go.program, "switches", sampler.sonde.folder, STRIPPED)
    stacks = sampler.record(program, 0, *["sleep"] * 6, flags=["--wall"]).stacks()
    assert whole(stacks, "runtime.mcall", "runtime.schedule") > 200
    assert whole(stacks, "runtime.mstart", "runtime.sysmon") > 100
    assert samples(stacks, "runtime.schedule") == whole(stacks, "runtime.schedule")


def test_stacks_cross_from_go_to_c_and_back(sampler, go):
    need("gcc")
    capture = sampler.record(build(go.program, "cgo", sampler.sonde.folder, "-buildmode=pie"), 80)
    stacks = capture.stacks()
    judge_callbacks(stacks, C_OUTER, ("start_thread", "c_thread"))
    assert whole(stacks, *C_OUTER, "c_burn") - whole(stacks, "c_outer", "c_inner", "c_burn") >= 20
    languages = {row["symbol"]: row["language"] for row in capture.report("--all")["rows"]}
    assert (languages["main.spin"], languages["c_burn"]) == ("go", None)


# lld leaves it to the loader to fill in pointers, so the file has zeroes in their place.
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_c_program_can_load_go_as_a_library(sonde, go, linker):
    need("gcc", f"ld.{linker}")
    library = build(go.program, "cgo", sonde.folder, "-buildmode=c-shared",
                    f"-ldflags=-extldflags=-fuse-ld={linker}")
    capture = sonde.record(sonde.compile("runtimes/go/host.c", "-ldl"), library, 150)
    judge_callbacks(capture.stacks(), ("_start", "main"))


def test_a_trace_names_the_line_that_opened_a_file(tracer, go):
    program = build(go.program, "switches", tracer.sonde.folder, STRIPPED, "-buildmode=pie")
    traced = calls(tracer.events("--stacks", "-e", "openat,clone,gettid,rt_sigreturn", "--",
                                 program, 0, "open", "spawn", "fault"))
    assert not [call for call in traced if call["truncated"]]
    opened, = [call for call in traced if call["args"].get("filename") == "/dev/zero"]
    assert [(frame["symbol"], frame["file"], frame["line"]) for frame in opened["stack"]
            if frame["symbol"] == "main.open"] == [
        ("main.open", SOURCE, line_of("the opening line"))]
    stacks = [[frame["symbol"] for frame in reversed(call["stack"])] for call in traced]
    for names in ([*MAIN, "main.spawn", "syscall.rawVforkSyscall"],
                  ["runtime.main", "runtime.systemstack", "runtime.clone"],
                  [*MAIN, "main.fault"]):
        assert any(set(names) <= set(stack) for stack in stacks), names


# Up to Go 1.19, its first instruction is inlined from alg.go.
def test_a_function_that_starts_with_inlined_code_is_declared_in_its_own_file(folder, go):
    need("nm")
    program = build(go.program, "switches", folder)
    symbols = run(["nm", program]).stdout.splitlines()
    found, = ask(program, [int(line.split()[0], 16) for line in symbols
                           if line.endswith(" runtime.memhash32Fallback")])
    assert found["levels"][0]["declared_file"].endswith("/hash64.go")


def test_an_unknown_table_gives_symbols_and_a_note(sonde, go):
    program = build(go.program, "switches", sonde.folder)
    content = program.read_bytes()
    for magic in 0xFFFFFFF0, 0xFFFFFFF1:
        content = content.replace(struct.pack("<IH", magic, 0), struct.pack("<IH", 0xFFFFFFF2, 0))
    program.write_bytes(content)
    # Go's runtime rejects the table too, but only after its first system calls.
    done = sonde.run("trace", "--stacks", "-e", "openat", "--", program, status=None)
    assert "its Go function table has an unknown format" in done.stderr
    assert "runtime.osinit" in done.stderr + done.stdout


def test_an_import_has_names_and_the_stacks_of_workers(sonde, go):
    need("perf")
    sonde.need_perf_events()
    program = build(go.program, "switches", sonde.folder, STRIPPED)
    run([*perf_record(), "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf", "-o", "perf.data",
         program, 100, "compute", "collect"], cwd=sonde.folder)
    stacks = Capture(sonde, sonde.folder / "perf.data").stacks()
    assert whole(stacks, *PHASES["compute"]) >= 20
    assert whole(stacks, *PHASES["collect"]) == samples(stacks, "runtime.gcDrain") > 0
