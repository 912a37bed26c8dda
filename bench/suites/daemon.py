"""What `sonde daemon` costs at its default rate, confined to a cgroup of the benchmark's."""

import contextlib
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..runner import Argv, Failure, Runner, output_of
from ..table import Limit, Table

SLICE_S = 600
BUSY_S = 15
JOIN = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"']


@dataclass
class Daemon:
    pid: int
    group: Path

    def run(self, argv: Argv) -> None:
        output_of([*JOIN, self.group, *argv])

    def cpu_s(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # the process's CPU clock

    def busy_s(self) -> float:
        return int((self.group / "cpu.stat").read_text().split()[1]) / 1e6

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


@contextlib.contextmanager
def running(runner: Runner) -> Iterator[Daemon]:
    roots = re.findall(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.MULTILINE)
    try:
        group = Path(tempfile.mkdtemp(prefix="sonde-bench-", dir=roots[0]))
    except (IndexError, OSError) as error:
        raise Failure("the daemon suite needs root and cgroup v2") from error
    argv: Argv = [runner.sonde, "daemon", "start", "--foreground", "--cgroup", group,
                  "--session-dir", runner.scratch / group.name]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        try:
            if "started" not in (said := process.stderr.readline() if process.stderr else ""):
                raise Failure(said)
            yield Daemon(process.pid, group)
        finally:
            process.terminate()
            process.communicate()
            group.rmdir()


def run(runner: Runner) -> list[Table]:
    cpu = Table("The daemon's CPU time (% of one busy CPU's)", limit=Limit(0.5), decimals=2)
    memory = Table("The daemon's peak memory (MB)", limit=Limit(100))
    for workload in runner.workloads("cpu", "processes"):
        with running(runner) as daemon:
            daemon.run(workload.argv)
            time.sleep(1)  # lets the daemon load its symbols, which each slice does again
            first_s, busy_s = daemon.cpu_s(), daemon.busy_s()
            while daemon.busy_s() - busy_s < BUSY_S:
                daemon.run(workload.argv)
            steady = (daemon.cpu_s() - first_s) / (daemon.busy_s() - busy_s)
            cpu.add(workload.name, 100 * (steady + first_s / SLICE_S))
            memory.add(workload.name, daemon.megabytes("VmHWM"))

    churn = Table("The daemon's memory after 100,000 short processes (MB)", "10,000",
                  Limit(1.1, on_ratio=True), decimals=1)
    with running(runner) as daemon:
        sizes = []
        for count in (10_000, 90_000):
            daemon.run(["sh", "-c", f"seq {count} | xargs -n 1 -P 2 true"])
            sizes.append(daemon.megabytes("VmRSS"))
        churn.add("true", sizes[1], sizes[0])
    return [cpu, memory, churn]
