"""The ptrace core where the kernel lacks a request: Linux before 5.3, gVisor, or a filter."""

import platform

import pytest

from support.drivers.trace import Tracer, calls
from support.harness import Sonde, run


def denied(sonde, name):
    return Sonde(sonde.binary, sonde.folder, (sonde.compile("deny.c"), name))


def outline(events):
    # The results of these are addresses or ids.
    varying = {"brk", "mmap", "set_tid_address"}
    return [(e["name"], e["name"] in varying or e.get("result")) for e in calls(events)]


@pytest.mark.parametrize("flags", [[], ["--seccomp-bpf", "-e", "openat,execve,read"]])
def test_calls_are_the_same_without_syscall_info(sonde, flags):
    command = [*flags, "--stacks", "--", "cat", "/dev/null", "/etc/passwd"]
    usual = Tracer(sonde, "ptrace").events(*command)
    events = Tracer(denied(sonde, "syscall_info"), "ptrace").events(*command)
    assert outline(events) == outline(usual)
    last, usual_last = calls(events, "openat")[-1], calls(usual, "openat")[-1]
    assert last["args"]["filename"] == "/etc/passwd"
    assert len(last["stack"]) == len(usual_last["stack"]) > 2


@pytest.mark.parametrize("name", ["waits", "family"])
def test_the_target_notices_nothing_without_syscall_info(sonde, name):
    program = sonde.compile(f"ptrace/{name}.c")
    alone = run([program], status=None)
    tracer = Tracer(denied(sonde, "syscall_info"), "ptrace")
    assert tracer.run("-o", "trace.out", program, status=alone.returncode).stdout == alone.stdout


def test_an_i386_call_is_known_without_syscall_info(sonde):
    program = sonde.compile("trace/int80.c")
    if platform.machine() != "x86_64" or run([program], status=None).returncode:
        pytest.skip("this machine runs no i386 calls")
    events = Tracer(denied(sonde, "syscall_info"), "ptrace").events(program)
    assert [e["result"] for e in calls(events) if "getpid" in e["name"]] == [events[0]["pid"]]


def test_a_refused_request_is_reported_and_the_target_runs_on(sonde):
    tracer = Tracer(denied(sonde, "getsiginfo"), "ptrace")
    done = tracer.run("-o", "trace.out", "sh", "-c", "/bin/true; sleep 0.1; echo done")
    assert done.stdout == "done\n" and "refuses PTRACE_GETSIGINFO" in done.stderr


@pytest.mark.parametrize("call", ["recvmsg_waitall", "recv_peek", "read_vmin"])
def test_a_receive_is_completed_without_a_copy_of_its_descriptor(sonde, call):
    command = [sonde.compile("ptrace/early_returns.c"), call]
    tracer = Tracer(denied(sonde, "pidfd_getfd"), "ptrace")
    assert tracer.run("-o", "/dev/null", *command).stdout == f"{call}: 40\n"
