"""Runs `sonde daemon` and opcontrol. Each daemon records only its own cgroup, for one test."""

import contextlib
import fcntl
import json
import os
import re
import signal
from pathlib import Path

from support.drivers.record import wait_until
from support.harness import Capture, run

JOIN = ("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"')


def is_locked(directory):
    with contextlib.suppress(FileNotFoundError), open(directory / "lock") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def kill(directory):
    """Kills the daemon that holds this session directory, if one does."""
    if is_locked(directory):
        os.kill(int((directory / "lock").read_text()), signal.SIGKILL)
        wait_until(lambda: not is_locked(directory))


class Daemon:
    def __init__(self, sonde, group):
        self.sonde, self.group, self.dir = sonde, group, sonde.folder / "sessions"
        self.env = os.environ | {"HOME": str(sonde.folder)}

    def __call__(self, *words, **options):
        return self.sonde.run("daemon", *words, "--session-dir", self.dir, **options)

    def start(self, *words, **options):
        return self("start", "--cgroup", self.group, "-F", 1000, *words, **options)

    def opcontrol(self, *words, **options):
        return self.sonde.run("opcontrol", *words, env=self.env, **options)

    def status(self):
        return json.loads(self("status", "--format", "json").stdout)

    def sessions(self):
        listed = json.loads(self("list", "--format", "json").stdout)["sessions"]
        return {session["name"]: session for session in listed}

    def within(self, *command):
        return [*JOIN, self.group, *command]

    def work(self, name="demo", rounds=400):
        """Runs the 3:1 program in the cgroup, under this name."""
        if not (self.sonde.folder / name).exists():
            self.sonde.compile("three_to_one.c", "-g", output=name)
        run(self.within(f"./{name}", rounds), cwd=self.sonde.folder)

    def session(self, name="current"):
        return Capture(self.sonde, self.dir / "samples" / name)

    def programs(self, name="current", *options):
        """The programs that ran heavy() in a session."""
        return {s.comm for s in self.session(name).stacks(*options) if s.holds("heavy")}

    def log(self, name="sonde.log"):
        return Path(self.dir, "samples", name).read_text()


SCRIPT = """
opcontrol --setup --no-vmlinux
opcontrol --callgraph=5
opcontrol --start
./demo
opcontrol --shutdown
opcontrol --save=first
opreport -l session:first /full/path/to/demo
opreport -d session:first /full/path/to/demo
opreport -cl --demangle=smart session:first /full/path/to/demo
opreport --xml --details session:first
opannotate --search-dirs src --source --output-dir=~/annotated session:first ./demo
opgprof session:first ./demo && gprof -p ./demo
ophelp
opcontrol --deinit
"""


def numbered_script():
    """OProfile's usual script, in which line N writes to out.N and must succeed."""
    lines = SCRIPT.replace("/full/path/to", '"$PWD"').strip().splitlines()
    return "\n".join(f"{{ {line}; }} >out.{n} || exit {n}" for n, line in enumerate(lines, 1))


def splits_of_script(read, annotated):
    """heavy / (heavy + light), according to each output of numbered_script() that has both."""
    def split(text, pattern):
        heavy, light = (float(re.search(pattern.format(name), text, re.M)[1])
                        for name in ("heavy", "light"))
        return heavy / (heavy + light)

    xml = read("out.10")
    ids = dict(re.findall(r'<symboldata id="(\d+)" name="(heavy|light)"', xml))
    named = re.sub(r'<symbol idref="(\d+)"', lambda m: f"<symbol {ids.get(m[1])}", xml)
    return {
        "symbols": split(read("out.7"), r"^(\d+) .* {}$"),
        "details": split(read("out.8"), r"^[0-9a-f]{{8,}} (\d+) .* {}$"),
        "callees": split(read("out.9"), r"^  (\d+) .* {} \[self\]$"),
        "xml": split(named, r"<symbol {}[^>]*>\s*<count[^>]*>\s*(\d+)"),
        "source": split(annotated, r"/\* {} total: +(\d+)"),
        "gprof": split(read("out.12"), r"^ *([\d.]+) .* {}$"),
    }
