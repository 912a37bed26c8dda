"""What each safe default costs, beside the faster alternative or beside a peer."""

import contextlib
import http.server
import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from functools import partial
from statistics import median

from ..runner import HERE, Argv, Runner, Workload, output_of
from ..table import Limit, Table
from .reading import synthesize

WORKERS = (20, 200)
SERVER_DELAY_S = 1


def whole_ms(runner: Runner, *commands: Argv) -> list[float]:
    """The median wall time of each command. They take turns."""
    rounds = [[runner.measure(argv).wall_s for argv in commands] for _ in range(runner.rounds)]
    return [1000 * median(times) for times in zip(*rounds)]


def target_ms(runner: Runner, workload: Workload, *tools: Argv) -> list[float]:
    """The workload's median wall time: bare, and then under each tool."""
    bare, runs = runner.interleave(workload, *(partial(runner.run, tool=tool) for tool in tools))
    usages = [bare, *([run.target for run in under_tool] for under_tool in runs)]
    return [1000 * median(usage.wall_s for usage in each) for each in usages]


def without_seccomp(runner: Runner) -> list[Table]:
    title = "A target under trace -e chdir on ptrace (ms, median)"
    beside_filter, beside_strace = Table(title, "with filter"), Table(title, "strace")
    trace: Argv = [runner.sonde, "trace", "--engine", "ptrace", "-e", "chdir", "-o", "/dev/null"]
    strace = ["strace", "-f", "-e", "chdir", "-o", "/dev/null"]
    for workload in runner.workloads("syscalls"):
        _, default, filtered, peer = target_ms(runner, workload, [*trace, "--"],
                                               [*trace, "--seccomp-bpf", "--"], strace)
        beside_filter.add(workload.name, default, filtered)
        beside_strace.add(workload.name, default, peer)
    return [beside_filter, beside_strace]


def deep_stacks(runner: Runner) -> list[Table]:
    title = "under record, where every sample is too deep (%, median)"
    stopped = Table(f"Time stopped {title}", limit=Limit(5.5), decimals=1)
    truncated = Table(f"Truncated stacks {title}", decimals=1)
    deep, capture = runner.scratch / "deep", runner.scratch / "deep.data"
    output_of(["gcc", "-O2", "-o", deep, HERE / "deep.c"])
    for engine in ("perf", "ptrace"):
        runs = []
        for _ in range(runner.rounds):
            output_of([runner.sonde, "record", "-q", "--engine", engine, "-o", capture, deep])
            runs.append(json.loads(output_of([runner.sonde, "info", "--format", "json", capture])))
        stopped.add(engine, median(100 * run["stopped_ns"] / run["duration_ns"] for run in runs))
        truncated.add(engine,
                      median(100 * run["truncated_stacks"] / run["samples"] for run in runs))
    return [stopped, truncated]


@contextlib.contextmanager
def parent_of(workers: int) -> Iterator[int]:
    script = f"for i in $(seq {workers}); do sleep 600 & done; echo ready; wait"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE,
                          start_new_session=True) as parent:
        try:
            assert parent.stdout
            parent.stdout.readline()
            yield parent.pid
        finally:
            os.killpg(parent.pid, signal.SIGKILL)


def descendants(runner: Runner) -> Table:
    table = Table("record -p on a parent of idle workers, start to end (ms, median)",
                  "no-inherit")
    for workers in WORKERS:
        with parent_of(workers) as pid:
            record: Argv = [runner.sonde, "record", "-o", runner.scratch / "family.data",
                            "-p", str(pid), "--duration", "1ms"]
            table.add(f"{workers} workers", *whole_ms(runner, record, [*record, "--no-inherit"]))
    return table


class SlowServer(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(SERVER_DELAY_S)
        with contextlib.suppress(ConnectionError):  # the client need not wait
            self.send_error(404)

    def log_message(self, format: str, *args: object) -> None:
        pass


def slow_debuginfod(runner: Runner) -> Table:
    table = Table(f"A script under trace --stacks, debuginfod taking {SERVER_DELAY_S} s (ms, "
                  "median)", "no server", Limit(1.5, on_ratio=True))
    script = Workload("script", "processes", ["sh", "-c", "ls / | sort | sed 1q | wc -l"])
    cache = runner.scratch / "debuginfod"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # debuginfod caches each "not found", so every run starts with an empty cache.
        served = ["sh", "-c", 'rm -rf "$0"; exec env "$@"', str(cache),
                  f"DEBUGINFOD_URLS=http://127.0.0.1:{server.server_port}",
                  f"DEBUGINFOD_CACHE_PATH={cache}"]
        trace: Argv = [runner.sonde, "trace", "--engine", "ptrace", "--stacks", "-o", "/dev/null",
                       "--"]
        table.add("ptrace", *target_ms(runner, script, [*served, *trace], trace)[1:])
        server.shutdown()
    return table


def atomic_output(runner: Runner) -> Table:
    table = Table("An export that replaces a file once it is complete (ms, median)", "with >")
    export: Argv = [runner.sonde, "export", "--format", "folded", synthesize(runner, 10**6)]
    # A file each, or one would pay for the other's writing to disk.
    redirected: Argv = ["sh", "-c", 'exec "$@" >"$0"', runner.scratch / "redirected.txt", *export]
    table.add("folded",
              *whole_ms(runner, [*export, "-o", runner.scratch / "draft.txt"], redirected))
    return table


def beside_baseline(runner: Runner) -> list[Table]:
    """No option turns off the separate tracer or the checkpoints, so another build is the peer."""
    tables = []
    for command in ("calls", "branches") if runner.baseline else ():
        table = Table(f"Wall time of sonde {command} (ms, median)", "baseline")
        for workload in [Workload("true", "cpu", ["true"]), *runner.workloads("cpu")]:
            words: Argv = [command, "-q", "-o", runner.scratch / "exact.data", "--", *workload.argv]
            table.add(workload.name,
                      *whole_ms(runner, [runner.sonde, *words], [str(runner.baseline), *words]))
        tables.append(table)
    return tables


def run(runner: Runner) -> list[Table]:
    return [*without_seccomp(runner), *deep_stacks(runner), descendants(runner),
            slow_debuginfod(runner), atomic_output(runner), *beside_baseline(runner)]
