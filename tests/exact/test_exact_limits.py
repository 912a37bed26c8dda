"""Exact tracing of programs that confine, limit or trace themselves, and in gVisor."""

import os
import platform
import shutil
import subprocess

import pytest

from support.drivers.exact import COMMANDS, calls_of, calls_to, follow
from support.drivers.record import under, wait_until
from support.harness import TIMEOUT_S, Capture, need, run, start

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the translator")
# Without the suite's own settings, which would count the target's finding as one of sonde's.
CLEAN_ENV = ["env", "-u", "ASAN_OPTIONS", "-u", "UBSAN_OPTIONS"]


def notes(capture):
    return "\n".join(capture.info()["notes"])


def compile_confined(sonde, mode):
    program = sonde.compile("exact/confined.c", "-static")
    if run([*sonde.prefix, program, mode], status=None).returncode:
        pytest.skip(f"this machine does not let a program do this: {mode}")
    return program


@pytest.mark.parametrize("command, flags", [("calls", []), ("branches", []),
                                            ("calls", ["--instr-atstart=no"])])
def test_leak_sanitizer_gives_its_own_verdict(user_sonde, command, flags):
    program = user_sonde.compile("ptrace/leaky.c", "-fsanitize=leak")
    capture = follow(user_sonde, command, *flags, *CLEAN_ENV, program, "leak", status=23)
    assert "detected memory leaks" in capture.recording.stderr
    assert "detached from leaky" in notes(capture) and capture.info()["gaps"]
    assert bool(capture.report()["rows"]) != bool(flags)


@pytest.mark.parametrize("mode", ["traceme", "child", "crash"])
def test_a_target_may_use_ptrace_on_itself(sonde, mode):
    program = sonde.compile("ptrace/needs_ptrace.c", "-static")
    capture = follow(sonde, "calls", program, mode)
    assert capture.recording.stdout == run([program, mode]).stdout
    assert "detached from" in notes(capture)


def test_a_crash_handler_may_use_ptrace_while_the_run_is_off(sonde):
    program = sonde.compile("ptrace/needs_ptrace.c", "-static")
    capture = follow(sonde, "calls", "--instr-atstart=no", program, "crash")
    assert capture.recording.stdout == run([program, "crash"]).stdout
    assert "detached from" in notes(capture)


@pytest.mark.parametrize("flags", [[], ["--instr-atstart=no"]])
@pytest.mark.parametrize("command", [["./id", "-u"], ["sh", "-c", "./id -u; true"]])
def test_a_setuid_program_keeps_its_privilege(root_sonde, user_sonde, command, flags):
    shutil.copy(shutil.which("id"), root_sonde.folder)
    (root_sonde.folder / "id").chmod(0o4755)
    if os.statvfs(root_sonde.folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    capture = follow(user_sonde, "calls", *flags, *command)
    assert capture.recording.stdout == "0\n" and "setuid" in notes(capture)
    assert "loses that privilege" not in notes(capture)


def test_an_unreadable_program_is_not_said_to_lack_samples(root_sonde, user_sonde):
    shutil.copy(shutil.which("id"), root_sonde.folder)
    (root_sonde.folder / "id").chmod(0o711)
    said = user_sonde.run("calls", "--instr-atstart=no", "./id", status=None).stderr
    assert "its memory is hidden" in said and "not sampled" not in said


def test_strict_seccomp_ends_the_counting_but_not_the_program(user_sonde):
    program = user_sonde.compile("ptrace/sandboxed.c")
    if run([program, "strict"], status=None).returncode:
        pytest.skip("the tests run under a seccomp filter")
    capture = follow(user_sonde, "calls", program, "strict")
    assert capture.recording.stdout == "ok\n" and "strict mode" in notes(capture)
    assert calls_of(capture)["main"] == 1


@pytest.mark.parametrize("mode", ["kills-getpid", "traps-munmap", "kills-memfd", "dispatches"])
def test_a_sandbox_that_forbids_injected_calls_is_detached(user_sonde, mode):
    capture = follow(user_sonde, "calls", compile_confined(user_sonde, mode), mode)
    assert capture.recording.stdout == "ok\n" and "detached from confined" in notes(capture)
    assert calls_of(capture)["leaf"] == 100 and capture.info()["gaps"]


@pytest.mark.parametrize("mode", ["kills-reboot", "fails-getpid", "locks", "limits", "patches"])
def test_a_harmless_restriction_changes_no_count(user_sonde, mode):
    capture = follow(user_sonde, "calls", compile_confined(user_sonde, mode), mode)
    assert capture.recording.stdout == "ok\n" and not capture.info()["gaps"]
    assert calls_of(capture)["leaf"] == 200 and calls_of(capture)["call_leaves"] == 2


def test_a_filter_inherited_from_sonde_is_tried_in_a_child_first(sonde):
    program = compile_confined(sonde, "kills-memfd")
    capture = follow(under(sonde, program, "kills-memfd"), "calls", program, "free", status=1)
    assert capture.recording.stdout == "ok\n" and "filter forbids" in notes(capture)


@pytest.mark.parametrize("mode", ["kills-getpid", "kills-reboot"])
def test_an_earlier_filter_is_read_or_else_refused(each_sonde, mode):
    program = compile_confined(each_sonde, mode)
    own_status = run([*each_sonde.prefix, "cat", "/proc/self/status"]).stdout.split()
    can_read = (int(own_status[own_status.index("CapEff:") + 1], 16) >> 21 & 1  # CAP_SYS_ADMIN
                and own_status[own_status.index("Seccomp:") + 1] == "0")
    capture = Capture(each_sonde, each_sonde.folder / "test.data")
    with start([*each_sonde.prefix, program, mode, "wait"], stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with each_sonde.start("calls", "-o", capture.path, "-p", target.pid) as process:
            wait_until(capture.path.exists)
            assert target.communicate("\n", TIMEOUT_S)[0] == "ok\n"
            said = process.communicate(timeout=TIMEOUT_S)[1]
    if can_read and mode == "kills-reboot":
        assert process.returncode == 0 and calls_of(capture)["leaf"] == 100
    else:
        assert process.returncode == 1 and "seccomp filter" in said and "--engine step" in said


@pytest.mark.parametrize("command", COMMANDS)
def test_gvisor_gives_the_same_counts(root_sonde, command):
    need("runsc")
    gvisor = ["runsc", "--network=none", "do"]
    if run([*gvisor, "true"], status=None).returncode:
        pytest.skip("gVisor cannot run here")
    program = root_sonde.compile("exact/known.c", "-O0", "-static")
    capture = Capture(root_sonde, root_sonde.folder / "test.data")
    # What it writes to files stays in the sandbox, and LeakSanitizer does not work there.
    words = ["env", "LSAN_OPTIONS=detect_leaks=0", *root_sonde.argv(command, "-o", "-", program)]
    capture.path.write_bytes(run([*gvisor, *words], text=False).stdout)
    assert calls_to("fib", command, capture) == 1973 and not capture.info()["gaps"]
