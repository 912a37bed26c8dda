"""Types into a real shell on a real terminal."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time

from support.harness import TIMEOUT_S, need


class Terminal:
    def __init__(self, fd, shell):
        self.fd, self.shell, self.seen = fd, shell, b""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, pattern):
        """Returns the output up to the end of the match."""
        deadline = time.monotonic() + TIMEOUT_S  # not per read: a status line keeps redrawing
        while not (match := re.search(pattern, self.seen)):
            left = deadline - time.monotonic()
            assert left > 0 and select.select([self.fd], [], [], left)[0], self.seen
            self.seen += os.read(self.fd, 4096)
        before, self.seen = self.seen[: match.end()], self.seen[match.end():]
        return before


@contextlib.contextmanager
def shell_on_terminal(sonde):
    """An interactive shell with job control, in which $S is sonde."""
    need("dash", "setsid")
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = os.environ | {"S": str(sonde.binary), "TERM": "xterm", "PS1": "> ", "ENV": ""}
    streams = dict(stdin=theirs, stdout=theirs, stderr=theirs)
    argv = ["setsid", "-c", "dash", "-i"]
    with subprocess.Popen(argv, cwd=sonde.folder, env=env, **streams) as shell:
        os.close(theirs)
        try:
            yield Terminal(ours, shell.pid)
        finally:
            os.close(ours)  # hangs up on the shell and its job
