"""Runs workloads, bare or under a tool, and measures the tool and its target apart."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE / "workloads"
Argv = Sequence[str | Path]
Result = TypeVar("Result")


class Failure(Exception):
    """A run that went wrong, so that its figures would mean nothing."""


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str
    argv: list[str]
    exit: int = 0


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float
    peak_bytes: int


@dataclass(frozen=True)
class Run:
    tool: Usage  # beyond the target's own
    target: Usage

    @property
    def wall_s(self) -> float:
        """The whole command's, from the tool's start to its exit."""
        return self.tool.wall_s + self.target.wall_s


def all_workloads() -> list[Workload]:
    table = json.loads((WORKLOADS / "workloads.json").read_text())
    return [Workload(name, **fields) for name, fields in table.items()]


def output_of(argv: Argv) -> str:
    done = subprocess.run(argv, cwd=WORKLOADS, stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, errors="replace")
    if done.returncode:
        raise Failure(f"{shlex.join(map(str, argv))} failed:\n{done.stderr}")
    return done.stdout


class Runner:
    def __init__(self, build: Path, scratch: Path, rounds: int, chosen: list[str],
                 baseline: Path | None = None, perf: str = "perf") -> None:
        self.build, self.scratch, self.rounds, self.chosen = build, scratch, rounds, chosen
        self.sonde, self.baseline, self.perf = build / "sonde", baseline, perf
        self.launcher = scratch / "launch"
        self.outputs: dict[str, bytes] = {}
        # Static, so that it starts fast and adds next to nothing to a profile.
        output_of(["gcc", "-O2", "-static", f"-I{HERE.parent}/src", "-o", self.launcher,
                   HERE / "launch.c"])

    def workloads(self, *kinds: str) -> list[Workload]:
        """Those named on the command line, or else all of these kinds."""
        return [workload for workload in all_workloads()
                if (workload.name in self.chosen if self.chosen else workload.kind in kinds)]

    def measure(self, argv: Argv) -> Usage:
        """Runs a command that must succeed."""
        result = self.scratch / "tool.result"
        with open(self.scratch / "stdout", "wb") as out, open(self.scratch / "stderr", "wb") as err:
            subprocess.run([self.launcher, result, *argv], cwd=WORKLOADS, stdin=subprocess.DEVNULL,
                           stdout=out, stderr=err, check=True)
        return self.take_result(result, argv, status=0)

    def run(self, workload: Workload, tool: Argv = ()) -> Run:
        """Runs `tool... WORKLOAD`, whose exit status and output must be those of its first run."""
        result = self.scratch / "target.result"
        outer = self.measure([*tool, self.launcher, result, *workload.argv])
        target = self.take_result(result, [*tool, *workload.argv], workload.exit)
        output = (self.scratch / "stdout").read_bytes()
        if self.outputs.setdefault(workload.name, output) != output:
            raise Failure(f"{workload.name} printed something else under {tool or 'no tool'}")
        return Run(Usage(outer.wall_s - target.wall_s, outer.cpu_s, outer.peak_bytes), target)

    def take_result(self, result: Path, argv: Argv, status: int) -> Usage:
        numbers = [int(word) for word in result.read_text().split()] if result.exists() else []
        result.unlink(missing_ok=True)
        if numbers[:1] != [status]:
            said = (self.scratch / "stderr").read_text(errors="replace")
            raise Failure(f"{shlex.join(map(str, argv))} failed:\n{said}")
        _, wall_ns, cpu_ns, peak_kib = numbers
        return Usage(wall_ns / 1e9, cpu_ns / 1e9, peak_kib * 1024)

    def interleave(
        self, workload: Workload, *trials: Callable[[Workload], Result]
    ) -> tuple[list[Usage], list[list[Result]]]:
        """Returns each round's bare run, and for each trial its result in each round.

        The order rotates every round, so that a drift in the machine's speed favours no trial.
        """
        self.run(workload)  # fills the page cache, and sets the output to expect
        bare: list[Usage] = []
        results: list[list[Result]] = [[] for _ in trials]
        for number in range(self.rounds):
            print(f"{workload.name}: round {number + 1} of {self.rounds}", file=sys.stderr)
            for turn in range(len(trials) + 1):
                which = (number + turn) % (len(trials) + 1)
                if which == len(trials):
                    bare.append(self.run(workload).target)
                else:
                    results[which].append(trials[which](workload))
        return bare, results
