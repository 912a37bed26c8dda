"""What sampling costs a steady target and a compiler, and what a ptrace stop costs."""

import os
from functools import partial
from statistics import median

from ..runner import HERE, Argv, Run, Runner, Workload, all_workloads, output_of
from ..table import Limit, Table
from .record import slowdown_percent

DD_CALLS = 20_000
# perf at its cheapest: no stacks, and none of the work that it does before and after recording.
LEAN_PERF_FLAGS = ["--no-bpf-event", "--no-buildid"]


def steady_slowdowns(runner: Runner, target: Argv, tools: dict[str, Argv]) -> dict[str, float]:
    """The median percentage under each tool, for a target that prints what steady.c does."""
    def stretch(tool: Argv) -> float:
        return 1 + float(output_of([*tool, *target]))

    rounds = [(stretch([]), {name: stretch(tool) for name, tool in tools.items()})
              for _ in range(runner.rounds)]
    return {name: median(100 * (under[name] / bare - 1) for bare, under in rounds)
            for name in tools}


def sampling(runner: Runner, cpus: list[str]) -> list[Table]:
    steady, capture = runner.scratch / "steady", runner.scratch / "steady.data"
    output_of(["gcc", "-O2", f"-I{HERE.parent}/src", "-o", steady, HERE / "steady.c"])
    record: Argv = ["record", "-q", "-F", "999", "-o", capture]
    timer: Argv = [runner.sonde, *record, "--engine", "ptrace", "--"]
    tools: dict[str, Argv] = {
        "timer": timer,
        "timer on one": ["taskset", "-c", cpus[0], *timer],
        "sonde": [runner.sonde, *record, "--engine", "perf", "--"],
        "bpf": [runner.sonde, *record, "--engine", "bpf", "--"],
        "perf": [runner.perf, *record, *LEAN_PERF_FLAGS, "--"],
    }
    percent = steady_slowdowns(runner, [steady], tools)

    title = "Slowdown of a steady target at 999 Hz"
    ptrace = Table(f"{title}, ptrace timer (%, median)", limit=Limit(10), decimals=1)
    ptrace.add("any CPU", percent["timer"])
    ptrace.add("one CPU", percent["timer on one"])
    perf = Table(f"{title}, on perf events (%, median)", "perf", Limit(percent["perf"] + 1),
                 decimals=1)
    perf.add("BPF engine", percent["bpf"], percent["perf"])
    perf.add("perf engine", percent["sonde"], percent["perf"])
    return [ptrace, perf]


def recorded(runner: Runner, tool: Argv, workload: Workload) -> Run:
    """`tool` is the record command of sonde or of perf."""
    capture = runner.scratch / "slowdown.data"
    run = runner.run(workload, [*tool, "-F", "999", "-o", capture, "--"])
    capture.unlink()
    return run


def with_sonde(runner: Runner, flags: Argv, workload: Workload) -> Run:
    return recorded(runner, [runner.sonde, "record", *flags], workload)


def with_lean_perf(runner: Runner, workload: Workload) -> Run:
    return recorded(runner, [runner.perf, "record", *LEAN_PERF_FLAGS], workload)


def compiling(runner: Runner) -> Table:
    workload = next(workload for workload in all_workloads() if workload.name == "compile")
    bare, tools = runner.interleave(workload, partial(with_sonde, runner, []),
                                    partial(with_lean_perf, runner))
    ours, theirs = (slowdown_percent(bare, [run.wall_s for run in runs]) for runs in tools)
    table = Table("Whole slowdown at 999 Hz, beside perf without stacks (%, median of paired runs)",
                  "perf", Limit(theirs + 1), decimals=1)
    table.add(workload.name, ours, theirs)
    return table


def stops(runner: Runner, cpus: list[str]) -> Table:
    table = Table("Time that ptrace adds to dd (us a call, medians)", decimals=1)
    dd = Workload("placed", "syscalls", ["dd", "if=/dev/zero", "of=/dev/null", "bs=64",
                                         f"count={DD_CALLS // 2}", "status=none"])
    trace: Argv = [runner.sonde, "trace", "--engine", "ptrace", "-o", "/dev/null", "--"]
    places = {"any CPU": trace, "one CPU": ["taskset", "-c", cpus[0], *trace]}
    if len(cpus) > 1:
        places["two CPUs"] = [*places["one CPU"], "taskset", "-c", cpus[1]]
    bare, runs = runner.interleave(dd, *(partial(runner.run, tool=t) for t in places.values()))
    bare_s = median(usage.wall_s for usage in bare)
    for name, placed in zip(places, runs):
        table.add(name, 1e6 * (median(run.target.wall_s for run in placed) - bare_s) / DD_CALLS)
    return table


def run(runner: Runner) -> list[Table]:
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
    return [*sampling(runner, cpus), compiling(runner), stops(runner, cpus)]
