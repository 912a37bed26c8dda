"""`sonde record` on live processes, threads and cgroups. The machine is for the guest tests."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from support.drivers.record import live, under, wait_until, whole
from support.drivers.scopes import LONG_MS, cgroup, finish, measuring, target, two_cpus
from support.harness import (AS_NOBODY, TIMEOUT_S, Capture, Sonde, need, open_folder,
                             optional_check, run, samples)


@pytest.fixture(scope="module")
def crowd(binary):
    with open_folder() as folder:
        yield Sonde(binary, folder).compile("scopes/crowd.c")


def recording(sonde, *flags):
    return measuring(sonde, "record", "-o", "test.data", *flags)


def capture_of(sonde):
    return Capture(sonde, sonde.folder / "test.data")


def threads_of(pid):
    return {path.parent.name: path.read_text().strip()
            for path in Path(f"/proc/{pid}/task").glob("*/comm")}


def names_in(capture):
    return {stack.comm for stack in capture.stacks()}


def test_a_process_is_sampled_until_it_ends(each_sonde, crowd):
    each_sonde.need_perf_events()
    with target(each_sonde, crowd, "pair", LONG_MS) as process:
        with each_sonde.start("record", "-o", "test.data", "-p", process.pid) as sonde:
            wait_until(capture_of(each_sonde).path.exists)
            finish(process)
            assert sonde.wait(TIMEOUT_S) == 0
    capture = capture_of(each_sonde)
    assert whole(capture.stacks(), "start_thread", "burn") == pytest.approx(2 * LONG_MS, rel=0.2)
    assert capture.info()["cpu_ns"] == pytest.approx(2e6 * LONG_MS, rel=0.2)


def test_only_the_named_thread_is_sampled(each_sonde, crowd):
    with target(each_sonde, crowd, "pair") as process:
        wait_until(lambda: "second" in threads_of(process.pid).values())
        (tid,) = [tid for tid, name in threads_of(process.pid).items() if name == "second"]
        with recording(each_sonde, "-t", tid):
            finish(process)
    (row,) = capture_of(each_sonde).report("--by", "thread")["rows"]
    assert (row["thread"], row["pid"]) == ("second", process.pid)
    assert row["self"] == pytest.approx(100, rel=0.2)


@pytest.mark.parametrize("flags, processes", [((), 2), (("--no-inherit",), 1)])
def test_new_children_are_followed_unless_told_not_to(sonde, crowd, flags, processes):
    with target(sonde, crowd, "family", LONG_MS) as process:
        with recording(sonde, "-p", process.pid, *flags):
            finish(process)
    info = capture_of(sonde).info()
    assert info["processes"] == processes
    assert info["cpu_ns"] == pytest.approx(processes * 1e6 * LONG_MS, rel=0.2)


def test_only_the_named_cpus_count(sonde, crowd):
    here, there = two_cpus()
    for cpu, expected in (here, 2 * LONG_MS), (there, 0):
        with target(sonde, "taskset", "-c", here, crowd, "pair", LONG_MS) as process:
            with recording(sonde, "-p", process.pid, "-C", cpu):
                finish(process)
        info = capture_of(sonde).info()
        assert info["samples"] == pytest.approx(expected, rel=0.2)
        assert info["cpu_ns"] == pytest.approx(expected * 1e6, rel=0.2)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_detaching_does_not_disturb_the_target(sonde, crowd, ending):
    def state():
        return Path(f"/proc/{process.pid}/status").read_text().split("\nvoluntary")[1]

    sonde.need_perf_events()
    with target(sonde, crowd, "faults") as process:
        wait_until(lambda: ") S" in Path(f"/proc/{process.pid}/stat").read_text())
        before = state()
        with sonde.start("record", "-o", "test.data", "-p", process.pid) as recorder:
            wait_until(capture_of(sonde).path.exists)
            recorder.send_signal(ending)
            assert recorder.wait(TIMEOUT_S) == (0 if ending == signal.SIGINT else -ending)
        assert state() == before  # it was never even woken
        finish(process)


@pytest.mark.parametrize("attempt", range(3))
def test_threads_that_start_during_the_attach_count_once(sonde, crowd, attempt):
    with target(sonde, crowd, "growing") as process:
        with recording(sonde, "-p", process.pid, "-e", "page-faults:u", "-c", "1"):
            threads = int(finish(process))
    capture = capture_of(sonde)
    rows = capture.report("--by", "thread", "--function", "touch")["rows"]
    if capture.info()["lost"]:
        assert max(row["self"] for row in rows) == 4
    else:
        assert [row["self"] for row in rows] == [4] * threads


def test_a_thousand_threads_lose_nothing(each_sonde, crowd):
    with target(each_sonde, crowd, "thousand") as process:
        with recording(each_sonde, "-p", process.pid):
            finish(process)
    info = capture_of(each_sonde).info()
    assert info["lost"] == 0 and info["cpu_ns"] > 0


def test_sleeping_threads_are_known_from_the_start(sonde, crowd):
    with target(sonde, crowd, "pair") as process:
        sonde.record("sleep", "0.1", flags=["--wall", "-p", process.pid])
    assert len(capture_of(sonde).report("--by", "thread", "--off-cpu")["rows"]) == 3


def test_too_few_descriptors_are_explained(sonde, crowd):
    sonde.need_perf_events()
    with target(sonde, crowd, "thousand") as process:
        limited = under(sonde, "prlimit", "--nofile=500")
        stderr = limited.run("record", "--engine", "perf", "-p", process.pid, status=1).stderr
    assert "1001 threads need" in stderr and "the limit is 500" in stderr


def test_ten_thousand_processes_lose_nothing(sonde, crowd):
    limited = under(sonde, "prlimit", f"--nofile={100 + 5 * os.cpu_count()}")
    with target(sonde, crowd, "forks") as process:
        with recording(limited, "-F", "199", "-p", process.pid):
            finish(process)
    capture = capture_of(sonde)
    assert capture.info()["lost"] == 0
    assert whole(capture.stacks(), "main", "forks") > 3


def test_programs_that_have_ended_are_closed(sonde):
    for number in range(600):
        shutil.copy(shutil.which("true"), sonde.folder / f"true{number}")
    script = "echo ready; read x; for f in ./true*; do $f; done; echo ready; read x; true"
    with live(sonde, "sh", "-c", script, flags=["-F", "1"]) as running:
        running.tell()
        proc = Path(f"/proc/{running.process.pid}")
        wait_until(lambda: (proc / "maps").read_text().count("/true") < 200)
        assert len(os.listdir(proc / "fd")) < 250 + 5 * os.cpu_count()
        running.finish()


def test_a_cgroup_covers_its_members_and_no_others(root_sonde, crowd):
    sonde = root_sonde
    with cgroup() as group:
        (group / "inner").mkdir()
        with (target(sonde, crowd, "family", LONG_MS) as member,
              target(sonde, crowd, "pair", LONG_MS) as other):
            (group / "inner/cgroup.procs").write_text(str(member.pid))
            with recording(sonde, "--cgroup", group):
                finish(other)
                finish(member)
    capture = capture_of(sonde)
    assert names_in(capture) - {"[exiting]"} == {"crowd", "child"}
    assert whole(capture.stacks(), "main", "family") == pytest.approx(2 * LONG_MS, rel=0.2)
    assert samples(capture.stacks(), "burn") == 0
    assert capture.info()["cpu_ns"] == pytest.approx(2e6 * LONG_MS, rel=0.2)


def test_a_cgroups_sleepers_are_known_and_its_removal_ends_the_recording(root_sonde, crowd):
    sonde = root_sonde
    sonde.need_perf_events()
    with cgroup() as group:
        with target(sonde, crowd, "pair") as member:
            (group / "cgroup.procs").write_text(str(member.pid))
            capture = sonde.record("sleep", "0.1", flags=["--wall", "--cgroup", group])
        assert len(capture.report("--by", "thread")["rows"]) == 3
        (group / "inner").mkdir()
        with sonde.start("record", "--cgroup", group / "inner") as recorder:
            wait_until((sonde.folder / "sonde.data").exists)
            (group / "inner").rmdir()
            assert recorder.wait(TIMEOUT_S) == 0


def test_sonde_and_tasks_it_cannot_name_are_counted_separately(root_sonde, crowd):
    with cgroup() as group, target(root_sonde, crowd, "pair", LONG_MS) as outsider:
        (group / "cgroup.procs").write_text(str(outsider.pid))
        enter = f'echo 0 > {group}/cgroup.procs && exec "$@"'
        inside = under(root_sonde, "unshare", "-pf", "--mount-proc", "sh", "-c", enter, "sh")
        inside.need_perf_events = root_sonde.need_perf_events
        with recording(inside, "-F", "4999", "--cgroup", group):
            finish(outsider)
    capture = capture_of(root_sonde)
    info = capture.info()
    assert info["unseen_ns"] == pytest.approx(2e6 * LONG_MS, rel=0.2)
    assert "outside this PID namespace" in info["unseen_cause"]
    assert samples(capture.stacks(), "pump") == 0 < info["own_ns"]


def test_an_ordinary_user_learns_the_true_cause(root_sonde, user_sonde, crowd):
    user_sonde.need_perf_events()
    assert user_sonde.prefix == AS_NOBODY
    with target(root_sonde, crowd, "pair") as process, cgroup() as group:
        stderr = user_sonde.run("record", "-p", process.pid, status=1).stderr
        assert f"process {process.pid} belongs to another user" in stderr
        with optional_check():
            if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 0:
                pytest.skip("anyone may sample a cgroup here")
            stderr = user_sonde.run("record", "--cgroup", group, status=1).stderr
            assert "a cgroup is denied: kernel.perf_event_paranoid" in stderr
    assert not (user_sonde.folder / "sonde.data").exists()


@pytest.mark.parametrize("option, kind", [("-p", "process"), ("-t", "thread")])
def test_a_target_that_is_not_there_is_an_error(sonde, option, kind):
    sonde.need_perf_events()
    beyond = 2**22 + 1
    assert f"there is no {kind} {beyond}" in sonde.run("record", option, beyond, status=1).stderr


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_a_process_is_found_where_proc_has_the_numbers_of_an_outer_namespace(root_sonde, engine):
    root_sonde.need_perf_events()
    need("unshare")
    if run(["unshare", "--pid", "--fork", "true"], status=None).returncode:
        pytest.skip("cannot make a PID namespace here")
    program = root_sonde.compile("three_to_one.c")
    # LeakSanitizer looks for its own threads in /proc.
    script = f'{program} 1000000 & LSAN_OPTIONS=detect_leaks=0 "$@" -p $! -- {program} 200'
    under(root_sonde, "unshare", "--pid", "--fork", "sh", "-c", script, "sh").run(
        "record", "--engine", engine)
    assert samples(Capture(root_sonde, root_sonde.folder / "sonde.data").stacks(), "main", "heavy")
