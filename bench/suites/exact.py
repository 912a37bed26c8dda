"""`sonde calls` beside callgrind, and `sonde branches` beside a bare run."""

import json
from functools import partial
from statistics import geometric_mean, median

from ..runner import Argv, Runner, Workload, output_of
from ..table import Limit, Table

CALLGRIND: Argv = ["valgrind", "-q", "--tool=callgrind", "--trace-children=yes",
                   "--callgrind-out-file=/dev/null"]


def wall_s(runner: Runner, tool: Argv, workload: Workload) -> float:
    return runner.measure([*tool, *workload.argv]).wall_s


def run(runner: Runner) -> list[Table]:
    calls = Table("Wall time of sonde calls (s, median)", "callgrind", decimals=1)
    mean = Table("Times as fast as callgrind (geometric mean)", limit=Limit(10, at_least=True),
                 decimals=1)
    branches = Table("Wall time of sonde branches (s, median)", "bare", Limit(3, on_ratio=True),
                     decimals=2)
    size = Table("Size of a trace (bytes a branch)", limit=Limit(0.5), decimals=3)
    capture = runner.scratch / "exact.data"
    gains = []
    for workload in runner.workloads("cpu"):
        tools: list[Argv] = [[runner.sonde, "calls", "-o", runner.scratch / "calls.data", "--"],
                             [runner.sonde, "branches", "-o", capture, "--"]]
        bare, times = runner.interleave(workload, *(partial(wall_s, runner, t) for t in tools))
        peer_s = wall_s(runner, CALLGRIND, workload)  # once: it takes minutes
        gains.append(peer_s / median(times[0]))
        calls.add(workload.name, median(times[0]), peer_s)
        branches.add(workload.name, median(times[1]), median(usage.wall_s for usage in bare))
        info = json.loads(output_of([runner.sonde, "info", "--format", "json", capture]))
        size.add(workload.name, capture.stat().st_size / info["branches"])
    mean.add("all", geometric_mean(gains))
    return [calls, mean, branches, size]
