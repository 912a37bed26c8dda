"""In gVisor, which has ptrace, but no perf events, no BPF, and only some of /proc."""

import functools
import json
import os
import re
import shutil

import pytest

from support.drivers.exact import calls_of
from support.drivers.record import whole
from support.drivers.trace import calls, parse
from support.harness import Capture, Sonde, is_sanitized, open_folder, run, samples


def sandbox(folder):
    """gVisor keeps what is written to itself, so results come out on standard output."""
    return ("runsc", "--network=none", *([] if os.geteuid() == 0 else ["--rootless"]),
            f"--root={folder}/runsc", "do")


@functools.cache
def reason_to_skip():
    if not shutil.which("runsc"):
        return "runsc is not installed"
    if is_sanitized():
        return "the sanitizers need more of a kernel than gVisor has"
    with open_folder() as folder:
        done = run([*sandbox(folder), "true"], status=None)
    return f"runsc cannot run here: {done.stderr.strip()}" if done.returncode else ""


@pytest.fixture
def gvisor(sonde):
    if reason := reason_to_skip():
        pytest.skip(reason)
    return Sonde(sonde.binary, sonde.folder, sandbox(sonde.folder))


def capture_from(gvisor, *words):
    done = gvisor.run(*words, text=False)
    (gvisor.folder / "test.data").write_bytes(done.stdout)
    return Capture(Sonde(gvisor.binary, gvisor.folder), gvisor.folder / "test.data", done)


def test_record_falls_back_to_the_ptrace_timer(gvisor):
    capture = capture_from(gvisor, "record", "-o", "-", gvisor.compile("record/work.c"), "split")
    assert b"using the ptrace timer: this kernel has no perf events" in capture.recording.stderr
    stacks = capture.stacks()
    assert whole(stacks, "main", "split", "major") == samples(stacks, "major") > 100


def test_operf_records_a_session(gvisor):
    work = gvisor.compile("record/work.c")
    script = f"cd {gvisor.folder}; {gvisor.binary} operf {work} split; {gvisor.binary} opreport -l"
    assert re.search(r" major$", run([*gvisor.prefix, "sh", "-ec", script]).stdout, re.M)


def test_what_needs_perf_events_says_so(gvisor):
    refusal = gvisor.run("record", "-e", "page-faults", "true", status=1).stderr
    assert "this kernel has no perf events" in refusal


def test_trace_shows_calls_with_their_stacks(gvisor):
    done = gvisor.run("trace", "--stacks", "-e", "openat", "--format", "json", "-o", "-", "cat",
                      "/dev/null")
    call = {call["args"]["filename"]: call for call in calls(parse(done.stdout))}["/dev/null"]
    assert call["result"] == 3 and not call["truncated"]
    assert "__libc_start_main" in " ".join(frame["symbol"] or "" for frame in call["stack"])


def test_children_are_traced_and_do_as_they_would_alone(gvisor):
    done = gvisor.run("trace", "-e", "execve", "sh", "-c", "/bin/echo one | /bin/cat; exit 3",
                      status=3)
    assert done.stdout == "one\n" and '"/bin/echo"' in done.stderr and '"/bin/cat"' in done.stderr


def test_calls_counts_exactly(gvisor):
    known = gvisor.compile("exact/known.c", "-O0", "-static")
    assert calls_of(capture_from(gvisor, "calls", "-o", "-", known))["fib"] == 1973


def test_stat_gives_time_and_no_count_that_gvisor_does_not_keep(gvisor):
    work = gvisor.compile("record/work.c")
    done = gvisor.run("stat", "--format", "json", "-o", "-", work, "split")
    counts = {event["event"]: event["count"] for event in json.loads(done.stdout)["events"]}
    assert counts.pop("task-clock") > 350_000_000
    assert set(counts.values()) == {None}


def test_the_doctor_finds_what_delivers(gvisor):
    report = json.loads(gvisor.run("doctor", "--format", "json").stdout)
    status = {key: check["status"] for key, check in report["checks"].items()}
    assert status["timer"] == status["bpf"] == "no"
    assert status["ptrace_timer"] == status["ptrace_trace"] == status["exact"] == "ok"
    assert report["engines"]["record"] == {"command": "ptrace", "attach": "ptrace", "machine": None}
