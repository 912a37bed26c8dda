"""Reports and exports of a million samples and of ten million, over the same stacks."""

import subprocess
from pathlib import Path
from statistics import median

from ..runner import Argv, Runner, Usage
from ..table import Limit, Table

FORMATS = ["folded", "svg", "pprof", "speedscope", "firefox", "perfetto", "callgrind", "gmon",
           "sysprof", "perf-script", "sqlite", "html"]


def synthesize(runner: Runner, samples: int) -> Path:
    path = runner.scratch / f"{samples}.data"
    with open(path, "wb") as out:
        subprocess.run([runner.build / "bench/synthesize", str(samples)], stdout=out, check=True)
    return path


def take_turns(runner: Runner, command: Argv, captures: list[Path]) -> list[Usage]:
    """The medians for each capture."""
    rounds = [[runner.measure([runner.sonde, *command, capture]) for capture in captures]
              for _ in range(runner.rounds)]
    return [Usage(median(run.wall_s for run in runs), median(run.cpu_s for run in runs),
                  max(run.peak_bytes for run in runs)) for runs in zip(*rounds)]


def run(runner: Runner) -> list[Table]:
    report = Table("Time to report on ten million samples (s, median)", limit=Limit(1), decimals=2)
    exports = Table("Time to export them (s, median)", limit=Limit(10), decimals=2)
    growth = Table("The same beside a million samples", "1,000,000", Limit(10, on_ratio=True),
                   decimals=2)
    memory = Table("Peak memory of the report (MB)", "1,000,000", Limit(1.05, on_ratio=True))
    captures = [synthesize(runner, 10**7), synthesize(runner, 10**6)]

    large, small = take_turns(runner, ["report"], captures)
    report.add("report", large.wall_s)
    growth.add("report", large.wall_s, small.wall_s)
    memory.add("report", large.peak_bytes / 1e6, small.peak_bytes / 1e6)
    for name in FORMATS:
        large, small = take_turns(runner, ["export", "--format", name, "-o", "/dev/null"], captures)
        exports.add(name, large.wall_s)
        growth.add(name, large.wall_s, small.wall_s)
    return [report, exports, growth, memory]
