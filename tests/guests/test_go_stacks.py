"""Go's stacks on Linux 6.1 and on aarch64."""

import pytest

from support.drivers.trace import calls, parse
from support.harness import need
from support.targets.go import (C_OUTER, PHASES, STRIPPED, build, judge_callbacks, judge_switches,
                                line_of)
from support.tools.runtimes import installations


def cross_compile(step, package, *flags):
    need("go")
    compiler = step.tools["CC"]
    build(installations("go")[-1].program, package, step.folder, *flags, CC=compiler,
          GOARCH="arm64" if compiler.startswith("aarch64") else "amd64")


def build_switches(step, **_):
    cross_compile(step, "switches", STRIPPED)


def build_cgo(step, **_):
    cross_compile(step, "cgo", "-buildmode=pie")


# An emulated stop is so slow that the ptrace timer makes fewer than 100 a second.
@pytest.mark.parametrize("engine, ms", [("bpf", 120), ("ptrace", 700)])
@pytest.mark.guest(f"sonde record -F 999 --engine $engine ./switches $ms {' '.join(PHASES)}",
                   on="arm64 amd64", prepare=build_switches)
def test_go_stacks_cross_each_switch(guest, engine, ms):
    judge_switches(guest.capture().stacks(), engine)


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
@pytest.mark.guest("sonde record -F 999 --engine $engine ./cgo 80", prepare=build_cgo)
def test_go_stacks_cross_to_c_and_back(guest, engine):
    judge_callbacks(guest.capture().stacks(), C_OUTER, ("c_thread",))


@pytest.mark.guest("sonde trace --engine bpf --stacks -e openat,clone,gettid,rt_sigreturn "
                   "--format json -o trace.out ./switches 0 open spawn fault",
                   on="arm64 amd64", prepare=build_switches)
def test_a_trace_names_the_go_line_that_opened_a_file(guest):
    traced = calls(parse(guest.read("trace.out")))
    assert not [call for call in traced if call["truncated"]]
    opened, = [call for call in traced if call["args"].get("filename") == "/dev/zero"]
    assert [frame["line"] for frame in opened["stack"] if frame["symbol"] == "main.open"] == [
        line_of("the opening line")]
