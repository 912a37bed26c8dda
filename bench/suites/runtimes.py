"""What script frames cost: Python's beside py-spy, and Java's and Node's."""

from functools import partial
from pathlib import Path
from statistics import median

from scripts import runtimes

from ..runner import Argv, Run, Runner, Workload
from ..table import Limit, Table
from .record import slowdown_percent
from .slowdown import LEAN_PERF_FLAGS, steady_slowdowns, with_lean_perf, with_sonde

PY_SPY = runtimes.HOME / "py-spy"
# py-spy prints on the target's output, and often fails to notice that the target has ended well.
QUIETLY = ('flags=$1; shift; exec 3>&1; '
           '"$0" record $flags -- sh -c \'exec "$@" >&3\' sh "$@" >&2; :')
# What an ordinary user gets, whoever runs the benchmark.
WITHOUT_BPF = ["--engine", "perf", "-e", "cpu-clock:u"]
STEADY = {
    "python": ["/usr/bin/python3", "steady.py"],
    "java": ["java", "-XX:-UsePerfData", "Steady.java"],
    "node": ["node", "steady.js"],
}


def workloads_of(runner: Runner, *programs: str) -> list[Workload]:
    return [workload for workload in runner.workloads("cpu", "runtimes")
            if Path(workload.argv[0]).name in programs]


def with_py_spy(runner: Runner, flags: str, workload: Workload) -> Run:
    flags += f" --subprocesses --rate 999 --format raw --output {runner.scratch}/py-spy.txt"
    return runner.run(workload, ["sh", "-c", QUIETLY, PY_SPY / "bin/py-spy", flags])


def steady(runner: Runner) -> list[Table]:
    record: Argv = ["record", "-q", "-F", "999", "-o", runner.scratch / "steady.data"]
    tools: dict[str, Argv] = {"root": [runner.sonde, *record, "--"],
                              "user": [runner.sonde, *record, *WITHOUT_BPF, "--"],
                              "perf": [runner.perf, *record, *LEAN_PERF_FLAGS, "--"]}
    title = "Slowdown of a steady loop at 999 Hz{}, beside perf without stacks (%, median)"
    table = Table(title.format(""), "perf", Limit(5), decimals=1)
    stopped = Table(title.format(" with stops"), "perf", Limit(10), decimals=1)
    for name, target in STEADY.items():
        percent = steady_slowdowns(runner, target, tools)
        table.add(name, percent["root"], percent["perf"])
        (stopped if name == "python" else table).add(f"{name}, user", percent["user"],
                                                     percent["perf"])
    return [table, stopped]


def python(runner: Runner) -> list[Table]:
    runtimes.install("py-spy", PY_SPY)
    slowdown = "Slowdown of Python at 999 Hz, {} (%, median of paired runs)"
    cpu = "The profiler's own CPU time on Python, {} (ms, median)"
    ways = [("as root", 5), ("as an ordinary user", 10)]
    tables = [(Table(slowdown.format(who), "py-spy", Limit(most), decimals=1),
               Table(cpu.format(who), "py-spy", Limit(0.2, on_ratio=True))) for who, most in ways]
    native = Table(slowdown.format("with native frames"), "py-spy", decimals=1)
    for workload in workloads_of(runner, "python3"):
        trials = [partial(with_sonde, runner, []), partial(with_sonde, runner, WITHOUT_BPF),
                  partial(with_py_spy, runner, "")]
        if workload.name == "python":  # on deep stacks, this would take py-spy minutes
            trials.append(partial(with_py_spy, runner, "--native"))
        bare, tools = runner.interleave(workload, *trials)
        percent = [slowdown_percent(bare, [run.target.wall_s for run in runs]) for runs in tools]
        cpu_ms = [median(1000 * run.tool.cpu_s for run in runs) for runs in tools]
        for index, (slowdown_table, cpu_table) in enumerate(tables):
            slowdown_table.add(workload.name, percent[index], percent[2])
            cpu_table.add(workload.name, cpu_ms[index], cpu_ms[2])
        for theirs in percent[3:]:
            native.add(workload.name, percent[0], theirs)
    return [table for pair in tables for table in pair] + [native]


def compiled(runner: Runner) -> Table:
    table = Table("Slowdown of Java and Node at 999 Hz, beside perf without stacks "
                  "(%, median of paired runs)", "perf", Limit(5), decimals=1)
    for workload in workloads_of(runner, "java", "node"):
        bare, tools = runner.interleave(workload, partial(with_sonde, runner, []),
                                        partial(with_sonde, runner, WITHOUT_BPF),
                                        partial(with_lean_perf, runner))
        percent = [slowdown_percent(bare, [run.target.wall_s for run in runs]) for runs in tools]
        table.add(workload.name, percent[0], percent[2])
        table.add(f"{workload.name}, user", percent[1], percent[2])
    return table


def run(runner: Runner) -> list[Table]:
    return [table for table in (*steady(runner), *python(runner), compiled(runner)) if table.rows]
