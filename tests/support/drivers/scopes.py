"""What sonde can be pointed at: running targets, cgroups, and PMUs in a mock sysfs."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.drivers.record import under, wait_until
from support.harness import TIMEOUT_S, need, run, start

PAGES = 6400  # that `crowd faults` touches
# How long `crowd` works when a test checks CPU time. A tolerance of a fifth of this covers one
# freeze of the virtual CPU by its host.
LONG_MS = 600


@contextlib.contextmanager
def target(sonde, *command):
    """A program of sonde's user that has said "ready", and waits for a line."""
    with start([*sonde.prefix, *command], stdin=subprocess.PIPE, cwd=sonde.folder) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def finish(process, line="\n"):
    stdout, stderr = process.communicate(line, timeout=TIMEOUT_S)
    assert process.returncode == 0, stderr
    return stdout


@contextlib.contextmanager
def measuring(sonde, *words):
    """Yields sonde once it has attached, which is when its command starts and prints "ready"."""
    sonde.need_perf_events()
    script = "echo ready; read line"
    with sonde.start(*words, "--", "sh", "-c", script, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        yield process
        finish(process)


@contextlib.contextmanager
def cgroup():
    """A new, empty group of cgroup v2."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    try:
        path = Path(tempfile.mkdtemp(prefix="sonde-test-", dir=roots[0]))
    except (IndexError, OSError):
        pytest.skip("cannot make a cgroup here")
    path.chmod(0o755)
    try:
        yield path
    finally:
        for folder, _, _ in os.walk(path, topdown=False):
            wait_until(lambda: "populated 0" in Path(folder, "cgroup.events").read_text())
            os.rmdir(folder)


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return cpus[:2]


def with_pmus(sonde, files):
    """The same sonde, for which sysfs lists only the PMUs that these files describe."""
    need("unshare")
    if run(["unshare", "-m", "true"], status=None).returncode:
        pytest.skip("cannot make a mount namespace here")
    for name, text in files.items():
        path = sonde.folder / "pmus" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    script = 'mount --bind pmus /sys/bus/event_source/devices && exec "$@"'
    mocked = under(sonde, "unshare", "-m", "sh", "-c", script, "sh")
    mocked.need_perf_events = sonde.need_perf_events
    return mocked


def hybrid(sonde):
    """Mocks a hybrid CPU: two kinds of core with one CPU each, backed by the software PMU."""
    files = {}
    for pmu, cpu in zip(("cpu_core", "cpu_atom"), two_cpus()):
        files |= {f"{pmu}/type": 1, f"{pmu}/cpus": cpu, f"{pmu}/format/event": "config:0-7"}
        files |= {f"{pmu}/events/touches": "event=0x2"}
    return with_pmus(sonde, files)
