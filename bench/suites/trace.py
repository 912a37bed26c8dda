"""`sonde trace --stacks` on each engine, beside `strace -k` and `perf trace`."""

import re
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

from ..runner import Argv, Failure, Run, Runner, Workload
from ..table import Limit, Table

ENGINES = ("bpf", "ptrace")
# The first line of a call, if a frame follows it. sonde and perf share a layout.
CALL_WITH_STACK = re.compile(r"^.{10,} ?\): \S+ \w+\(.*\n {39}\S", re.MULTILINE)
STRACE_CALL = re.compile(r"^\d+ +\w+\(", re.MULTILINE)


@dataclass
class Trial:
    run: Run
    calls: int

    @property
    def wall_ms(self) -> float:
        return 1000 * self.run.wall_s


def traced(runner: Runner, tool: Argv, call: re.Pattern[str], workload: Workload) -> Trial:
    output = runner.scratch / "trace.txt"
    run = runner.run(workload, [*tool, "-o", output, "--"])
    calls = len(call.findall(output.read_text(errors="replace")))
    output.unlink()  # or the next run would pay for emptying it
    if not calls:
        raise Failure(f"{tool[0]} showed no call of {workload.name} with a stack")
    return Trial(run, calls)


def sonde(runner: Runner, engine: str) -> Argv:
    return [runner.sonde, "trace", "--engine", engine, "--stacks"]


def compare(runner: Runner) -> list[Table]:
    wall = "Wall time with a stack for each call"
    bpf = Table(f"{wall}, BPF (ms, median)", "strace -k", Limit(1 / 100, on_ratio=True))
    ptrace = Table(f"{wall}, ptrace (ms, median)", "strace -k", Limit(1 / 5, on_ratio=True))
    beside_perf = Table(f"{wall}, BPF (ms, median)", "perf trace")
    missing = Table("Calls lost or without a stack (worst run of either engine)", "perf trace",
                    Limit(0))
    added = Table("Time that BPF adds to the target (us a call, medians)", limit=Limit(1.5),
                  decimals=2)
    # perf mounts tracefs if it has to, so it gets a mount namespace of its own.
    perf = ["unshare", "-m", runner.perf, "trace", "--call-graph", "dwarf"]
    tools = [*(sonde(runner, engine) for engine in ENGINES), perf]
    for workload in runner.workloads("syscalls"):
        bare, trials = runner.interleave(
            workload, *(partial(traced, runner, tool, CALL_WITH_STACK) for tool in tools))
        strace = traced(runner, ["strace", "-f", "-k"], STRACE_CALL, workload)  # too slow to repeat
        bpf_ms, ptrace_ms, perf_ms = (median(t.wall_ms for t in runs) for runs in trials)
        bpf.add(workload.name, bpf_ms, strace.wall_ms)
        ptrace.add(workload.name, ptrace_ms, strace.wall_ms)
        beside_perf.add(workload.name, bpf_ms, perf_ms)

        calls = strace.calls - 1  # the first exec is the tracer's own, and gets no stack
        fewest = [min(t.calls for t in runs) for runs in trials]
        missing.add(workload.name, calls - min(fewest[:2]), calls - fewest[2])
        slower_s = median(t.run.target.wall_s for t in trials[0]) - median(u.wall_s for u in bare)
        added.add(workload.name, 1e6 * slower_s / calls)
    return [bpf, ptrace, beside_perf, missing, added]


def start_up(runner: Runner) -> Table:
    table = Table("Tracing `true` from start to end (ms, median)", limit=Limit(150))
    for engine in ENGINES:
        argv = [*sonde(runner, engine), "true"]
        table.add(engine, median(1000 * runner.measure(argv).wall_s for _ in range(runner.rounds)))
    return table


def memory(runner: Runner) -> Table:
    # The margin is for the resident set's own jitter.
    table = Table("Peak memory for a million calls (MB, one run)", "100,000",
                  Limit(1.05, on_ratio=True), decimals=1)
    dd = Workload("copy", "syscalls", ["dd", "if=/dev/zero", "of=/dev/null", "bs=64"])
    for engine in ENGINES:
        tool = [*sonde(runner, engine), "-o", "/dev/null", "--"]
        runs = [runner.run(replace(dd, argv=[*dd.argv, f"count={calls // 2}"]), tool)
                for calls in (10**6, 10**5)]
        table.add(engine, *(run.tool.peak_bytes / 1e6 for run in runs))
    return table


def run(runner: Runner) -> list[Table]:
    return [*compare(runner), start_up(runner), memory(runner)]
