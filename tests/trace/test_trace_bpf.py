"""What only the BPF engine has to get right. test_trace.py has what both engines must."""

import contextlib
import errno
import os
import re
import shutil
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from support.drivers.trace import Tracer, calls, names_in_lseeks, parse
from support.harness import TIMEOUT_S, need, run, start

JSON = ("--format", "json")
ROUNDS = 600  # of flood.c: their stacks come to twice what the ring and the queue hold


@pytest.fixture
def bpf(sonde):
    sonde.need_facility("bpf")
    return Tracer(sonde, "bpf")


@pytest.fixture
def quirks(bpf):
    return bpf.sonde.compile("bpf/quirks.c")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def threads_of(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def wait_for_engine(process):
    """The drainer starts once the programs report calls."""
    def has_started():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a start-up thread ended
            return "drainer\n" in [(t / "comm").read_text() for t in threads_of(process.pid)]

    wait_until(has_started)


@contextlib.contextmanager
def attached(bpf, *args):
    """Yields a function that waits for the trace to end, and returns its events."""
    with bpf.start(*JSON, "-o", "trace.out", *args) as process:
        wait_for_engine(process)
        # It then reads the targets' mappings, and only after that does it poll.
        wait_until(lambda: "poll" in Path(f"/proc/{process.pid}/wchan").read_text())

        def events(interrupt=False):
            if interrupt:
                process.send_signal(signal.SIGINT)
            process.communicate(timeout=TIMEOUT_S)
            return parse((bpf.sonde.folder / "trace.out").read_text())

        yield events


def marks(events):
    """The calls of access() with which a program marks a place, by their path."""
    found = calls(events, "access", "faccessat")
    return {e["args"]["filename"]: e for e in found if not e["args"]["filename"].startswith("/")}


def symbols(event):
    return [frame["symbol"] for frame in event["stack"]]


def test_a_slow_reader_loses_nothing_and_the_pause_leaves_no_mark(bpf):
    flood = bpf.sonde.compile("bpf/flood.c")
    with bpf.start(*JSON, "--max-stack", "3", flood, ROUNDS) as process:

        def is_paused():
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
            threads = [thread for pid in children.split() for thread in threads_of(pid)]
            return any("tracing stop" in (thread / "status").read_text() for thread in threads)

        wait_until(is_paused)
        output, trace = process.communicate(timeout=TIMEOUT_S)
    events = parse("\n".join(line for line in trace.splitlines() if line.startswith("{")))
    assert (process.returncode, output) == (0, "disturbed 0\n")
    assert not [e for e in events if e["type"] in ("lost", "signal")]
    assert [e["result"] for e in calls(events, "write")] == [1 << 17] * ROUNDS + [len(output)]
    assert [e["result"] for e in calls(events, "epoll_pwait")] == [0] * ROUNDS
    assert not [e for e in calls(events) if "RESTART" in (e["errno"] or "")]
    assert not calls(events, "restart_syscall")


def test_what_an_attached_trace_drops_is_counted_where_it_happened(bpf):
    flood = bpf.sonde.compile("bpf/flood.c")
    with start([flood, ROUNDS], stdin=PIPE) as target:
        selection = ("-e", "write,epoll_pwait")
        with bpf.start(*JSON, "--stacks", *selection, "-p", target.pid) as process:
            wait_for_engine(process)
            assert target.communicate("\n", TIMEOUT_S)[0] == "disturbed 0\n"
            trace = process.communicate(timeout=TIMEOUT_S)[1]
    events = parse("\n".join(line for line in trace.splitlines() if line.startswith("{")))
    losses = [e for e in events if e["type"] == "lost"]
    exits = [e for e in events if e["type"] == "exit"]
    assert losses and events[0]["type"] == "syscall"
    assert len(calls(events)) + sum(e["count"] for e in losses) == 2 * ROUNDS + 1
    assert len(exits) == 3 and events.index(losses[0]) < events.index(exits[-1])
    assert not [e for e in calls(events) if e["truncated"]]


def check_chains(events):
    """Returns the chains that call_chains.c named, after checking that its stacks match them."""
    made = calls(events, "access", "faccessat")
    taken = [e for e in made if not e["args"]["filename"].startswith("/")]
    for call in taken:
        chain = "".join(name for name in reversed(symbols(call)) if name in ("l", "r"))
        assert (chain, call["truncated"]) == (call["args"]["filename"], False)
    return [call["args"]["filename"] for call in taken]


def test_stacks_that_share_blocks_are_each_rebuilt_correctly(bpf):
    events = bpf.events("--stacks", bpf.sonde.compile("bpf/call_chains.c"))
    assert len(check_chains(events)) == 300


def test_a_stack_is_not_sent_as_a_delta_to_a_dropped_one(bpf):
    with start([bpf.sonde.compile("bpf/call_chains.c"), "overflow"], stdin=PIPE) as target:
        with bpf.start(*JSON, "--stacks", "-e", "access,faccessat", "-p", target.pid) as process:
            wait_for_engine(process)
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "flooded\n"
            process.send_signal(signal.SIGCONT)
            assert any('"lost"' in line for line in process.stderr)
            print(file=target.stdin, flush=True)
            events = parse("".join(line for line in process.stderr if line.startswith("{")))
    chains = check_chains(events)
    assert (chains[0], len(chains)) == ("rrll", 301)


def test_stacks_of_every_kind_are_whole(bpf):
    found = marks(bpf.events("--stacks", bpf.sonde.compile("bpf/stacks.c")))
    callers = {
        "thread": "in_thread",
        "child": "in_thread",
        "hole": "main",
        "deep": "main",
        "signal": "take_signal",
        "coroutine": "coroutine",
    }
    assert found.keys() == callers.keys()
    for place, caller in callers.items():
        assert not found[place]["truncated"] and caller in symbols(found[place]), place
    assert symbols(found["deep"]).count("descend") == 2001


def test_a_thread_older_than_the_trace_has_whole_stacks_and_can_be_chosen(bpf):
    with start([bpf.sonde.compile("bpf/stacks.c"), "wait"], stdin=PIPE) as target:
        target.stdout.readline()
        (tid,) = {int(thread.name) for thread in threads_of(target.pid)} - {target.pid}
        with attached(bpf, "--stacks", "--no-inherit", "-t", tid) as events:
            target.communicate("\n", TIMEOUT_S)
            seen = events()
    assert {e["tid"] for e in seen} == {tid}
    assert not marks(seen)["thread"]["truncated"]
    assert "in_thread" in symbols(marks(seen)["thread"])


@pytest.mark.parametrize("program", ["/bin/true", "./script"])
def test_strings_on_absent_pages_are_read_even_after_an_exec(bpf, quirks, folder, program):
    (folder / "script").write_text("#!/bin/true option\n")
    (folder / "script").chmod(0o755)
    events = bpf.events(quirks, "absent_strings", program)
    assert "first" in marks(events)
    args = calls(events, "execve")[-1]["args"]
    assert (args["filename"], args["argv"]) == (program, ["zero", "one", "two"])


def test_arrays_on_absent_pages_come_out_as_under_ptrace(bpf, quirks):
    def last_exec(tracer):
        args = calls(tracer.events(quirks, "absent_arrays", "/bin/true"), "execve")[-1]["args"]
        return args["argv"], str(args["envp"]).split()[1:]

    assert last_exec(bpf) == last_exec(Tracer(bpf.sonde, "ptrace"))
    assert last_exec(bpf)[0] == ["zero", "one", "two"]


def test_descriptors_have_the_names_that_the_kernel_gives_them(bpf, quirks):
    done = bpf.run("-e", "lseek", "-o", "trace.out", quirks, "names")
    names = names_in_lseeks((bpf.sonde.folder / "trace.out").read_text())
    assert names == done.stdout.splitlines() and len(names) > 1500


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_an_exec_from_a_thread_is_one_call_and_one_process(bpf, quirks, engine):
    events = Tracer(bpf.sonde, engine).events("--stacks", quirks, "exec_from_thread", "/bin/true")
    pid, call = events[0]["pid"], calls(events, "execve")[-1]
    assert call["result"] == 0 and call["tid"] != pid and "exec_now" in symbols(call)
    assert [(e["tid"], e["comm"]) for e in events if e["type"] == "exit"] == [(pid, "true")]
    after = [e for e in calls(events) if e["comm"] == "true"]
    assert after and all(e["stack"] and not e["truncated"] for e in after)


def test_a_call_that_seccomp_rejects_is_shown(bpf, quirks):
    (call,) = calls(bpf.events(quirks, "rejected"), "chdir")
    assert (call["args"]["filename"], call["errno"]) == ("/usr", errno.errorcode[errno.EXDEV])


def test_ignored_and_fatal_signals_come_as_under_ptrace(bpf, quirks):
    def sequence(tracer):
        events = tracer.events("-e", "write,kill,tgkill", quirks, "signals", status=128 + 15)
        return [(e["type"], e.get("name"), e.get("signal")) for e in events]

    seen = sequence(bpf)
    assert [kind for kind, *_ in seen] == ["syscall", "signal"] * 3 + ["exit"]
    assert seen == sequence(Tracer(bpf.sonde, "ptrace"))


def test_ids_are_those_of_our_own_namespace(bpf):
    need("unshare")
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    if run([*inside, "true"], status=None).returncode:
        pytest.skip("cannot make a PID namespace")
    command = ["trace", "--engine", "bpf", *JSON, "-o", "trace.out", "--stacks", *inside]
    run([*inside, *bpf.sonde.argv(*command, "sh", "-c", "echo $$")], cwd=bpf.sonde.folder)
    events = parse((bpf.sonde.folder / "trace.out").read_text())
    (fork,) = calls(events, "clone", "clone3")
    inner = [e for e in calls(events, "getpid") if e["comm"] == "sh"]
    assert fork["pid"] == 2 and {(e["pid"], e["result"]) for e in inner} == {(fork["result"], 1)}
    assert not any(e["truncated"] for e in inner)


def test_a_program_in_an_overlay_has_the_path_that_it_was_run_by(bpf, folder):
    need("unshare")
    for name in ("lower", "empty", "merged"):
        (folder / name).mkdir()
    shutil.copy(bpf.sonde.compile("bpf/stacks.c"), folder / "lower/stacks")
    mount = "mount -t overlay -o lowerdir=lower:empty none merged"
    if run(["unshare", "-m", "sh", "-c", mount], cwd=folder, status=None).returncode:
        pytest.skip("cannot mount an overlay")
    trace = bpf.sonde.argv("trace", "--engine", "bpf", "--stacks", "-o", "out", "merged/stacks")
    run(["unshare", "-m", "sh", "-c", f'{mount} && exec "$@"', "sh", *trace], cwd=folder)
    assert re.search(rf"in_thread\S* \({folder}/merged/stacks\)", (folder / "out").read_text())


def test_cap_sys_admin_is_not_needed(bpf, folder):
    """libbpf 1.1 needs it if the programs name a type or function that the kernel lacks."""
    need("setpriv")
    trace = bpf.sonde.argv("trace", "--engine", "bpf", "--stacks", *JSON, "-o", "out", "true")
    run(["setpriv", "--bounding-set=-all,+bpf,+perfmon,+dac_override", *trace], cwd=folder)
    assert calls(parse((folder / "out").read_text()), "exit_group")


@pytest.fixture
def cgroup(bpf):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"]
    try:
        group = roots[0] / f"sonde-test-{os.getpid()}"
        (group / "below").mkdir(parents=True)
    except (IndexError, OSError) as error:
        pytest.skip(f"cannot make a version 2 cgroup: {error}")
    yield group
    wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text())
    (group / "below").rmdir()
    group.rmdir()


def test_a_cgroup_is_traced_with_those_below_it_and_nothing_else(bpf, cgroup):
    script = f"test -e before; echo $$ >{cgroup}/below/cgroup.procs; cat inside; true"
    with attached(bpf, "--stacks", "--cgroup", cgroup) as events:
        run(["sh", "-c", script])
        seen = events(interrupt=True)
    paths = [e["args"].get("filename") for e in calls(seen)]
    assert "inside" in paths and "before" not in paths
    assert {e["comm"] for e in seen} == {"sh", "cat"}
    assert not any(e["truncated"] for e in calls(seen) if e["comm"] == "cat")
    assert [e["comm"] for e in calls(seen, "execve")] == ["sh"]


def test_sonde_and_the_readers_of_its_output_are_left_out(bpf, cgroup):
    trace = f"{bpf.sonde.binary} trace --format json -o /dev/stdout --cgroup {cgroup} sleep 0.1"
    done = run(["sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; {trace} | cat | tee /dev/null"])
    events = parse(done.stdout)
    command = {e["pid"] for e in events if e["comm"] == "sleep"}
    assert command and {e["pid"] for e in events if e["comm"] != "sh"} == command
    assert "left out" in done.stderr


def test_only_calls_on_the_chosen_cpu_are_shown(bpf):
    need("taskset")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    script = "; ".join(f"taskset -c {cpu} cat on-{cpu}" for cpu in cpus)
    events = bpf.events("-C", cpus[1], "sh", "-c", script, status=1)
    opened = {e["args"]["filename"] for e in calls(events, "openat")}
    assert f"on-{cpus[1]}" in opened and f"on-{cpus[0]}" not in opened


@pytest.mark.parametrize(
    "args, message",
    [(["-p", "4194304"], "there is no process"), (["--cgroup", "/usr"], "cgroup")],
)
def test_a_target_that_is_not_there_gets_one_line(bpf, args, message):
    (line,) = bpf.run(*args, status=None).stderr.splitlines()
    assert message in line


def test_without_privilege_the_one_line_says_what_it_takes(user_sonde):
    (line,) = user_sonde.run("trace", "--engine", "bpf", "true", status=1).stderr.splitlines()
    assert "CAP_BPF" in line
