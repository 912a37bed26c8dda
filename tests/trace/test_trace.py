"""`sonde trace` on real programs, with each engine."""

import fcntl
import os
import pty
import re
import select
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

from support import capture_format
from support.drivers.trace import calls, parse
from support.harness import ROOT, Capture, need, run, start

DD = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64", "status=none"]


@pytest.fixture
def notes(folder):
    (folder / "notes.txt").write_text("pear\napple\nfig\n")
    return "notes.txt"


def entry_point(path):
    with open(path, "rb") as file:
        return int.from_bytes(file.read(32)[24:], "little")


def test_cat_shows_its_file_and_whole_stacks(tracer, notes):
    example = ["-e", "read,open,close", "--call", "dwarf", "cat", notes]
    done = tracer.run(*example)
    assert done.stdout == "pear\napple\nfig\n"
    assert re.search(r'\n +\d+\.\d{3} \( *\d+\.\d{3} ms\): cat/\d+ openat\(dfd: CWD, filename: '
                     r'"notes.txt", flags: RDONLY\) += 3<.*/notes.txt>\n {39}\w+\+0x\w+ \(/.*libc',
                     done.stderr)
    assert len(re.findall("^sonde: .*openat", done.stderr, re.M)) == 1
    assert len(re.findall("^sonde: .*/cat have no name", done.stderr, re.M)) == 1

    made = calls(tracer.events(*example))
    assert {call["name"] for call in made} == {"read", "openat", "close"}
    for call in made:
        outermost = call["stack"][-1]
        assert not call["truncated"]
        assert 0 < int(outermost["address"], 16) - entry_point(outermost["path"]) < 64


PROGRAMS = [
    "cat notes.txt missing",
    "cp notes.txt copy",
    "dd if=notes.txt of=copy bs=3 status=none",
    "find /usr/include/asm-generic -name errno.h",
    "grep -rl EWOULDBLOCK /usr/include/asm-generic",
    "gzip -kf notes.txt",
    "ln -sf notes.txt copy",
    "ls -l /usr/include/asm-generic/errno.h",
    "sed s/a/b/ notes.txt",
    "sha256sum notes.txt",
    "sqlite3 -init /dev/null :memory: .tables",
    "tar cf copy notes.txt",
    "env xz -kf -T1 notes.txt",
]
STRACE_LINE = re.compile(r"(\w+)\((.*)\) += (\?|-?\w+)(?: (E\w+))?")
# These results are ids and addresses, which differ between runs.
VARYING = {"brk", "mmap", "mremap", "getpid", "gettid", "getppid", "set_tid_address"}
PATH_ARGUMENTS = ("filename", "pathname", "path", "oldname")


@pytest.mark.parametrize("command", PROGRAMS, ids=lambda command: command.split()[0])
def test_calls_paths_and_results_are_those_that_strace_sees(tracer, notes, folder, command):
    need("strace", *command.split()[:1])

    def tidied(result):
        for name in ("copy", "notes.txt.gz", "notes.txt.xz"):
            (folder / name).unlink(missing_ok=True)
        return result

    options = {"status": None, "env": os.environ | {"LC_ALL": "C"}}
    strace = [*tracer.sonde.prefix, "strace", "-o", "strace.out", "-s", "4096"]
    tidied(run([*strace, *command.split()], cwd=folder, **options))
    lines = (folder / "strace.out").read_text().splitlines()
    theirs = [match.groups() for match in map(STRACE_LINE.match, lines) if match]
    ours = calls(tidied(tracer.events(*command.split(), **options)))

    assert len(ours) > 30 and [call["name"] for call in ours] == [name for name, *_ in theirs]
    for call, (name, args, result, errno) in zip(ours, theirs):
        assert call["errno"] == errno, call
        if name not in VARYING:
            number = None if result == "?" else int(result, 8 if name == "umask" else 0)
            assert call["result"] == number, call
        if name.startswith(("open", "newfstatat", "statx", "access", "exec", "unlink", "symlink")):
            path = next(call["args"][key] for key in PATH_ARGUMENTS if key in call["args"])
            assert path == args.split('"')[1], call


@pytest.mark.parametrize("layout", [["--format", "text", "-S"], ["--format", "json", "-T"]])
def test_a_saved_trace_prints_as_it_did_live(tracer, notes, layout):
    script = f"cat {notes} | sort | tail -1; kill -USR1 $$"
    live = tracer.text(*layout, "--stacks", "--save", "t.data", "sh", "-c", script, status=138)
    assert "SIGUSR1" in live and "/sort" in live
    assert tracer.sonde.run("trace", "-i", "t.data", *layout).stdout == live


def test_a_saved_trace_follows_the_format_and_sums_by_stack(tracer, folder):
    summary = tracer.text("-s", "--stacks", "--save", "t.data", *DD, "count=300")
    assert re.search(r"\n   write +300 +0 ", summary) and "ms):" not in summary
    capture = Capture(tracer.sonde, folder / "t.data")
    assert [s.count for s in capture.stacks() if s.frames[-1] == "write_[k]"] == [300]
    tables = capture_format.read(capture.path)
    assert sum(call["result"] == 64 for call in tables["syscall"][1:]) == 600
    assert [end["status"] for end in tables["exit"][1:]] == [0]
    assert capture.info().items() >= {"engine": tracer.engine, "lost": 0}.items()


def test_the_return_from_a_handler_has_the_stack_that_the_signal_interrupted(tracer):
    script = "trap : USR1; kill -USR1 $$"
    (call,) = calls(tracer.events("--stacks", "-e", "rt_sigreturn", "sh", "-c", script))
    assert not call["truncated"] and "kill" in call["stack"][1]["symbol"]


def test_bytes_of_the_target_cannot_drive_the_terminal_or_break_json(tracer, folder):
    name = '\x1b]0;x\x07\n"\\\u202e\udcff'
    program = folder / name
    program.write_bytes(Path("/bin/cat").read_bytes())
    program.chmod(0o755)
    text = tracer.text("--stacks", "-S", program, name)
    assert not [c for c in set(text) if c < " " and c != "\n" or c == "\u202e"]
    shown = name.replace("\udcff", "\\xff")
    opened = calls(tracer.events("--stacks", program, name), "openat")[-1]
    assert opened["comm"] == opened["args"]["filename"] == shown
    assert opened["stack"][-1]["image"].startswith("\x1b]0;")


def test_filters_keep_only_their_calls(tracer, notes):
    failed = tracer.events("--failure", "cat", notes, "missing", status=1)
    assert all(event["errno"] for event in failed)
    assert "missing" in [call["args"]["filename"] for call in calls(failed, "openat")]
    on_file = tracer.events("--path", "*notes.txt", "-e", "%file,read,close", "head", notes)
    assert re.fullmatch(r"openat( \w+)*? read( \w+)*? close", " ".join(e["name"] for e in on_file))
    slow = tracer.events("--duration", "100", "sleep", "0.11")
    assert calls(slow, "clock_nanosleep") and all(e["duration_ns"] >= 10**8 for e in slow)
    late = tracer.events("-D", "100", "sleep", "0.11")
    assert calls(late, "exit_group") and all(event["time_ns"] >= 10**8 for event in late)
    deep = tracer.events("--min-stack", "8", "true")
    assert deep and all(len(call["stack"]) >= 8 for call in deep)


def test_the_command_runs_on_after_max_events(tracer, notes, folder):
    script = f"cat {notes} > copy; exit 5"
    assert len(tracer.events("--max-events=3", "-e", "openat", "sh", "-c", script, status=5)) == 3
    assert (folder / "copy").read_text() == (folder / notes).read_text()


def test_a_blocked_call_is_shown_while_it_blocks(tracer):
    with tracer.start("-e", "read", "head", "-c1", stdin=PIPE) as process:
        announced = next(line for line in process.stderr if "read(fd: 0" in line)
        assert announced.endswith(" ...\n")
        process.stdin.write("x")
        process.stdin.flush()
        continued = process.stderr.readline()
        assert process.wait() == 0
    assert continued[:10] == announced[:10]
    assert re.search(r'\[continued\]: read\(fd: 0.*"x".* = 1$', continued)


def test_an_attached_trace_ends_on_ctrl_c_and_the_target_goes_on(tracer):
    loop = ["sh", "-c", "echo ready; while read line; do echo $line; done"]
    with start([*tracer.sonde.prefix, *loop], stdin=PIPE) as target:
        target.stdout.readline()

        def poke():
            print("ping", file=target.stdin, flush=True)
            assert target.stdout.readline() == "ping\n"

        with tracer.start("-S", "-e", "write", "-p", target.pid) as process:
            while not select.select([process.stderr], [], [], 0.02)[0]:
                poke()
            assert f"sh/{target.pid} write(" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert "Summary of events" in process.stderr.read() and process.wait() == 0
        poke()


@pytest.mark.parametrize(
    "script, status, last",
    [("exit 7", 7, "+++ exited with 7 +++"), ("kill -TERM $$", 143, "+++ killed by SIGTERM +++")],
)
def test_the_exit_status_is_the_commands(tracer, script, status, last):
    lines = tracer.text("sh", "-c", script, status=status).splitlines()
    assert re.match(r" +0\.000 .* sh/\d+ execve\(", lines[0]) and lines[-1].endswith(last)


def test_a_command_that_cannot_run_leaves_no_trace(tracer):
    tracer.run("-o", "trace.out", "./missing", status=127)
    assert not (tracer.sonde.folder / "trace.out").exists()


def test_a_full_output_is_one_message_and_the_command_runs_on(tracer):
    done = tracer.run("-o", "/dev/full", "--save", "t.data", "echo", "done", status=1)
    assert done.stdout == "done\n" and done.stderr.count("No space left") == 1
    assert "exit_group" in tracer.sonde.run("trace", "-i", "t.data").stdout


def test_a_closed_output_is_one_message_and_the_command_runs_on(tracer):
    reader, writer = os.pipe()
    os.close(reader)
    done = tracer.run("-o", "-", "sh", "-c", "echo done >&2; exit 4", stdout=writer, status=4)
    os.close(writer)
    assert "done\n" in done.stderr and done.stderr.count("nothing reads standard output") == 1


def test_lines_stay_whole_in_a_pipe_that_the_target_shares(tracer):
    script = "i=0; while [ $i -lt 1500 ]; do echo mine >&2; i=$((i + 1)); done"
    lines = tracer.run("--format", "json", "-e", "write", "sh", "-c", script).stderr.splitlines()
    assert len(calls(parse("\n".join(line for line in lines if line != "mine")))) == 1500


def test_an_output_that_does_not_block_loses_nothing(tracer):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.set_blocking(reader, True)
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with tracer.start("-e", "write", *DD, "count=500", stderr=writer) as process:
        os.close(writer)
        with open(reader, "rb", buffering=0) as pipe:
            text = b"".join(iter(lambda: pipe.read(16), b""))
        assert process.wait() == 0 and text.count(b" write(") == 500


def test_only_a_terminal_gets_colour_and_a_narrow_layout(tracer):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    tracer.run("-e", "exit_group", "true", stderr=theirs, env=environment)
    first = os.read(ours, 4096).decode().splitlines()[0]
    os.close(ours), os.close(theirs)
    assert "\x1b[1mexit_group" in first and len(re.sub(r"\x1b\[\d+m", "", first)) < 80


def test_without_privilege_ptrace_is_chosen_quietly(user_sonde):
    done = user_sonde.run("trace", "-e", "exit_group", "true")
    assert "exit_group" in done.stderr and "sonde:" not in done.stderr
    done = user_sonde.run("trace", "--kernel-syscall-graph", "true", status=1)
    assert "--kernel-syscall-graph needs BPF" in done.stderr


def test_flags_that_only_perf_needs_are_ignored_with_a_note(sonde):
    done = sonde.run("trace", "--comm", "--syscalls", "-m", "8", "--sort-events", "-s", "true")
    assert re.findall("ignoring (--[a-z-]+)", done.stderr) == ["--mmap-pages", "--sort-events"]


@pytest.mark.parametrize(
    "args, message",
    [
        ("", "needs a command"),
        ("-e opnat true", "did you mean 'openat'"),
        ("--duration soon true", "--duration takes milliseconds"),
        ("--duration -1 true", "--duration takes milliseconds"),
        ("--call-graph exact true", "--call-graph takes dwarf"),
        ("--call-graph dwarf,big true", "--call-graph takes a whole number"),
        ("--string-size 99999 true", "from 0 to 4096"),
        ("--engine dtrace true", "bpf or ptrace"),
        ("--filter fd==1 true", "--filter is not supported"),
        ("--switch-on x true", "--switch-on is not supported"),
        ("--engine ptrace -C 0 true", "-C needs BPF"),
        ("-i t.data true", "takes no command"),
        ("-i t.data --save u.data", "--save applies while tracing"),
        ("-o t --save t true", "cannot both write"),
        ("record true", "--save FILE"),
    ],
)
def test_bad_usage_gets_one_line(sonde, args, message):
    done = sonde.run("trace", *args.split(), status=2)
    assert message in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("option", ["-o", "--save"])
def test_an_output_that_cannot_be_made_stops_the_command_from_running(sonde, option):
    done = sonde.run("trace", option, "no/such/folder", "echo", "ran", status=1)
    assert not done.stdout and f"give {option} " in done.stderr


def test_the_manual_has_every_option(sonde):
    manual = (ROOT / "docs/reference/trace.md").read_text()
    options = set(re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", sonde.run("trace", "--help").stdout))
    assert [option for option in options if option not in manual] == ["--help"]
