"""Whole machines, which only a guest can give a test to itself; and BPF on Linux 6.1."""

import pytest

from support.drivers.record import whole
from support.drivers.trace import calls, names_in_lseeks, parse
from support.harness import samples
from support.targets.work import WORK

NS_PER_S = 10**9


# A kworker writes the copy out. There is one CPU, since the emulator would run two by turns, and
# keep sonde waiting until its buffers overflow.
@pytest.mark.guest("""
    mkfifo input
    ./work on_demand <input >/dev/null &
    exec 3>input
    sleep 0.1
    sonde record -a sh -c 'echo >&3; sleep 1; dd if=/dev/vda of=/tmp/copy bs=1M count=32; sync'
    rm input /tmp/copy
""", on="amd64 arm64", programs=WORK)
def test_a_machine_is_split_into_programs_kernel_threads_and_idle_time(guest):
    capture = guest.capture()
    stacks, info = capture.stacks(), capture.info()
    assert info["engine"] == "bpf"
    earlier = [stack for stack in stacks if stack.comm == "work"]
    assert whole(earlier, "main", "on_demand", "major") == pytest.approx(300, rel=0.1)
    kernel = [stack for stack in stacks if stack.comm.startswith("kworker")]
    assert whole(kernel, "kthread_[k]", "worker_thread_[k]") > 0.9 * samples(kernel) > 5
    assert not [stack for stack in stacks if stack.comm.startswith("swapper")]
    assert info["idle_ns"] > 0.5 * NS_PER_S
    assert info["cpu_ns"] + info["idle_ns"] + info["own_ns"] == pytest.approx(
        info["duration_ns"], rel=0.1)


@pytest.mark.guest("""
    mkdir -p /dev/pts
    grep -q devpts /proc/mounts || mount -t devpts none /dev/pts
    mkfifo input
    ./work on_demand <input >/dev/null &
    exec 3>input
    (for round in 1 2 3; do sleep 0.5; echo; done >&3) &
    TERM=linux TMPDIR=/tmp timeout 20 ./quit_at major sonde top
    exec 3>&-
    wait
    rm input
""", programs=[*WORK, "quit_at.c"])
def test_top_without_a_target_shows_the_machine(guest):
    assert "major" in guest.stdout and "samples of" in guest.stdout


@pytest.mark.guest("as_nobody sonde record -a true || test $? = 1")
def test_an_ordinary_user_is_told_why_not(guest):
    (line,) = guest.notes()
    assert "kernel.perf_event_paranoid is 3" in line


# On arm64 the loader makes one munmap fewer where a library happens to be aligned, hence -R.
@pytest.mark.guest("""
    for engine in bpf ptrace; do
        linux64 -R sonde trace --engine $engine --stacks --format json -o $engine \\
            ./work half_in_kernel
    done
""", on="arm64 amd64", programs=WORK)
def test_bpf_sees_the_calls_and_stacks_that_ptrace_sees(guest):
    def summary(engine):
        events = calls(parse(guest.read(engine)))
        assert not any(call["truncated"] for call in events[1:])
        return [(call["name"], call["args"].get("filename"), call["errno"],
                 [frame["symbol"] for frame in call["stack"]])
                for call in events[1:] if call["name"] not in ("read", "clock_gettime")]

    assert summary("bpf") == summary("ptrace")
    (stack,) = (stack for _, path, _, stack in summary("bpf") if path == "/dev/zero")
    assert {"read_zeroes", "main"} <= set(stack)


@pytest.mark.guest("""
    sonde trace --engine bpf --kernel-syscall-graph -e chdir --format json -o trace sh -c 'cd /'
""", on="arm64 amd64")
def test_a_calls_kernel_frames_start_below_those_of_bpf(guest):
    (call,) = calls(parse(guest.read("trace")))
    assert call["stack"][0]["symbol"].startswith("syscall_trace_enter")


@pytest.mark.guest("sonde trace --engine bpf --stacks -e chdir --format json -o trace "
                   "./quirks rejected", on="amd64", programs=["bpf/quirks.c"])
def test_a_call_that_seccomp_rejects_has_its_result_and_its_stack(guest):
    (call,) = calls(parse(guest.read("trace")))
    assert (call["args"]["filename"], call["errno"]) == ("/usr", "EXDEV")
    assert "rejected" in [frame["symbol"] for frame in call["stack"]]


# The BPF verifier of Linux 6.1 fails with EAGAIN when a ptrace stop is pending. Newer ones go on.
@pytest.mark.guest("sonde record --engine ptrace ./early_returns load_program", on="amd64",
                   programs=["ptrace/early_returns.c"])
def test_the_verifier_gets_to_finish_between_samples(guest):
    assert guest.stdout == "0\n"


# Linux 6.1 lacks bpf_rdonly_cast(), so the BPF programs read dentries by a fallback path.
@pytest.mark.guest("""
    out=$PWD
    cd "$(mktemp -d)"
    sonde trace --engine bpf -e lseek -o "$out/trace" "$out/quirks" names >"$out/names"
""", on="amd64", programs=["bpf/quirks.c"])
def test_bpf_names_descriptors_as_the_kernel_does(guest):
    names = names_in_lseeks(guest.read("trace"))
    assert names == guest.read("names").splitlines() and len(names) > 1500


@pytest.mark.guest("""
    mkfifo input
    sh -c 'read line <input; cat /etc/group' >/dev/null &
    sonde trace -a -e openat --format json -o trace sh -c 'echo >input; sleep 1; ! cat /absent'
    rm input
""", on="arm64 amd64")
def test_bpf_traces_the_whole_machine(guest):
    opened = {call["args"]["filename"]: call for call in calls(parse(guest.read("trace")))}
    assert opened["/etc/group"]["result"] >= 0 and opened["/absent"]["errno"] == "ENOENT"
    assert "sonde" not in {call["comm"] for call in opened.values()}


# Unfixed kernels leak the build-id flag of an mmap record from one perf event to the next.
@pytest.mark.guest("./mapping_observer sonde record ./work split", on="amd64",
                   programs=[*WORK, "record/mapping_observer.c"])
def test_another_profilers_records_are_left_alone(guest):
    records, flagged = map(int, guest.stdout.split())
    assert records > 3 and flagged == 0
    assert whole(guest.capture().stacks(), "main", "split", "major") > 250
