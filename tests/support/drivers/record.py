"""Controls a recording while it runs, and starts sonde under wrapper commands."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from support.harness import TIMEOUT_S, Capture, samples


def wait_until(condition, period_s=0.01):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(period_s)


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "T"


def warning_lines(stderr):
    """sonde's own lines, except the notice that it fell back to the cpu-clock timer."""
    lines = stderr.splitlines()
    return [line for line in lines if line.startswith("sonde:") and "cpu-clock timer" not in line]


def warning_notes(capture):
    return [note for note in capture.info()["notes"] if "cpu-clock timer" not in note]


def whole(stacks, *names):
    """Like samples(), but counts only stacks that are not truncated."""
    return samples([stack for stack in stacks if not stack.truncated], *names)


class Live:
    """A recording of a target that says "ready" whenever it waits for a line."""

    def __init__(self, process, capture):
        self.process, self.capture = process, capture
        self.expect("ready")

    def expect(self, line):
        assert self.process.stdout.readline() == line + "\n"

    def tell(self, line=""):
        """Sends the target a line, and waits until it is ready for the next."""
        print(line, file=self.process.stdin, flush=True)
        self.expect("ready")

    @contextlib.contextmanager
    def sonde_stopped(self):
        """Stops sonde, so that it handles the events of the block only after the block."""
        os.kill(self.process.pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(self.process.pid))
        yield
        os.kill(self.process.pid, signal.SIGCONT)

    def finish(self, status=0):
        self.stdout, self.stderr = self.process.communicate(timeout=TIMEOUT_S)
        assert self.process.returncode == status, self.stderr
        return self.capture


@contextlib.contextmanager
def live(sonde, *command, flags=()):
    sonde.need_perf_events()
    words = ["record", "-o", "test.data", *flags, "--", *command]
    with sonde.start(*words, stdin=subprocess.PIPE) as process:
        yield Live(process, Capture(sonde, sonde.folder / "test.data"))


def under(sonde, *prefix):
    """The same sonde, started through another command."""
    return type(sonde)(sonde.binary, sonde.folder, (*sonde.prefix, *prefix))


def denying(sonde, calls):
    """The same sonde, where a seccomp filter refuses these system calls."""
    locked = under(sonde, sonde.compile("deny.c"), calls)
    if "ptrace" in calls:  # which LeakSanitizer needs
        locked = under(locked, "env", "LSAN_OPTIONS=detect_leaks=0")
    if "perf_event_open" in calls:
        locked.need_perf_events = lambda: None
    return locked


def prioritised(sonde):
    """The same sonde, with a higher scheduling priority for it and its target if we are root."""
    # With autogroup scheduling, a nice value counts only within the session.
    script = '{ echo -9 >/proc/self/autogroup; renice -n -9 $$; } >/dev/null 2>&1; exec "$@"'
    return type(sonde)(sonde.binary, sonde.folder, ("sh", "-c", script, "sh", *sonde.prefix))


def is_listening(path):
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(str(path)) == 0
