"""Checks src/syscall's tables against the kernel's headers and against the running kernel."""

import functools
import os
import platform
import re
import sys
from dataclasses import dataclass

import pytest

from support.harness import ROOT, need, run

SOURCE = ROOT / "src/syscall"
TABLE_KERNEL = (7, 3)  # other versions name a few arguments differently, and newer ones have more
FIRST_AFTER_6_1 = 451

# tracefs knows these calls by the functions that implement them.
FUNCTIONS = {
    "newstat": "stat",
    "newfstat": "fstat",
    "newlstat": "lstat",
    "newuname": "uname",
    "sendfile64": "sendfile",
    "umount": "umount2",
    "fadvise64_64": "fadvise64",
}
# What arm64's <asm/unistd.h> asks of the generic table.
AARCH64_WANTS = "RENAMEAT NEW_STAT SET_GET_RLIMIT TIME32_SYSCALLS SYS_CLONE3 MEMFD_SECRET".split()


@dataclass
class Call:
    number: int
    classes: list
    args: dict  # types by name, in order


@functools.cache
def table(cpu):
    calls = {}
    for row in re.findall(r"^CALL\((.*(?:\n .*)*)\)$", (SOURCE / "calls.def").read_text(), re.M):
        name, x86_64, aarch64, classes, *_ = re.split(r",\s+", row)
        number = {"x86_64": x86_64, "aarch64": aarch64}[cpu]
        if number != "NONE":
            assert name not in calls
            args = dict(re.findall(r"\((\w+), (\w+)", row))
            calls[name] = Call(int(number), classes.split(" | "), args)
    assert len({call.number for call in calls.values()}) == len(calls) > 300
    return calls


def header_numbers(header, *flags):
    found = run(["gcc", "-E", "-dM", *flags, "-"], input=f"#include <{header}>", status=None)
    if found.returncode:
        pytest.skip(f"<{header}> is not installed")
    macros = dict(re.findall(r"#define (__NR\w+) (\w+)", found.stdout))
    return {
        macro.removeprefix("__NR_"): int(macros.get(value, value))
        for macro, value in macros.items()
        if re.fullmatch(r"__NR_(?!syscalls|arch_specific)\w+", macro)
    }


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64", "i386"])
def test_numbers_are_those_of_the_headers(cpu):
    if cpu == "i386":
        rows = re.findall(r"I386\((\d+), (\w+)\)", (SOURCE / "i386.def").read_text())
        ours = {name: int(number) for number, name in rows}
    else:
        ours = {name: call.number for name, call in table(cpu).items()}
    if cpu == "aarch64":
        wants = [f"-D__ARCH_WANT_{want}" for want in AARCH64_WANTS]
        theirs = header_numbers("asm-generic/unistd.h", *wants)
    else:
        theirs = header_numbers("asm/unistd_32.h" if cpu == "i386" else "asm/unistd_64.h")
    theirs = {name: number for name, number in theirs.items() if number <= max(ours.values())}
    assert {name: ours.get(name) for name in theirs} == theirs


def test_classes_follow_from_types():
    for name, call in table("x86_64").items():
        types = set(call.args.values())
        assert ("PATH" in call.classes) == ("path" in types or name == "getcwd"), name
        if types & {"fd", "dirfd"}:
            assert {"DESC", "NET"} & set(call.classes), name


def test_families_name_real_calls():
    lists = re.findall(r'\{ "\w+", \{ (.*?) \} \}', (SOURCE / "families.c").read_text())
    successors = set(re.findall(r"\w+", " ".join(lists)))
    assert "openat" in successors and successors <= table("aarch64").keys()


def with_tracefs(script):
    """Runs a shell script in tracefs, mounted where no other process sees it."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to mount tracefs")
    need("unshare")
    mount = "cd /sys/kernel; mount -t tracefs none tracing; cd tracing/events/syscalls || exit 77"
    done = run(["unshare", "-m", "sh", "-c", f"{mount}; {script}"], status=None)
    if done.returncode == 77 or done.stderr.startswith("unshare:"):
        pytest.skip("cannot see the kernel's system call tracepoints")
    assert done.returncode == 0, done.stderr
    return done.stdout


def kernel_args():
    calls = {}
    for event in with_tracefs("cat sys_enter_*/format").split("name: sys_enter_")[1:]:
        fields = re.findall(r"field:(?!__data_loc).*?(\w+);", event.partition("__syscall_nr")[2])
        name = event.split()[0].removeprefix("arm64_")
        calls[FUNCTIONS.get(name, name)] = fields
    return calls


def test_arguments_are_those_of_the_running_kernel():
    ours, theirs = table(platform.machine()), kernel_args()
    version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if version > TABLE_KERNEL:
        theirs = {name: args for name, args in theirs.items() if name in ours}
    assert len(theirs) > 250 and not theirs.keys() - ours.keys()
    differing = {name: args for name, args in theirs.items() if list(ours[name].args) != args}
    assert len(differing) <= (0 if version == TABLE_KERNEL else 10), differing


def test_calls_newer_than_the_headers_have_the_kernels_numbers():
    """Makes each call, with arguments that it refuses, as many times as its number says."""
    need("perf")
    ours = table(platform.machine())
    numbers = {name: ours[name].number for name in kernel_args().keys() & ours.keys()}
    numbers = {name: number for name, number in numbers.items() if number >= FIRST_AFTER_6_1}
    if not numbers:
        pytest.skip("this kernel has no call that is newer than Linux 6.1")
    program = (
        "import ctypes as c; call = c.CDLL(None).syscall; "
        f"[call(n, *[c.c_long(-1)] * 6) for n in {list(numbers.values())} for _ in range(n)]"
    )
    events = ",".join(f"syscalls:sys_enter_{name}" for name in numbers)
    counts = with_tracefs(f"perf stat -x, --log-fd 1 -e {events} {sys.executable} -c '{program}'")
    seen = re.findall(r"^(\d+),,syscalls:sys_enter_(\w+)", counts, re.M)
    assert {name: int(count) for count, name in seen} == numbers
