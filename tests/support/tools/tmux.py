"""A shell in a real terminal: tmux, on a socket of its own."""

import contextlib
import os
import re
import shlex
import time

from support.harness import TIMEOUT_S, need, run

PROMPT = "ready>"
SHARE = r"(?:[<>]?[\d.]+%|-)"


class Terminal:
    def __init__(self, sonde):
        self.sonde = sonde

    def tmux(self, *args, **options):
        return run(["tmux", "-u", "-S", self.sonde.folder / "tmux", "-f", "/dev/null", *args],
                   **options).stdout

    def ask(self, variable):
        return self.tmux("display", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def until(self, condition):
        """Waits for a screen that meets `condition`, and returns it. The screen must be the same
        in two reads, since tmux may have received only part of a redraw."""
        deadline = time.monotonic() + TIMEOUT_S
        while not (condition(text := self.text()) and self.text() == text):
            assert time.monotonic() < deadline, text
            time.sleep(0.05)
        return text

    def see(self, *patterns):
        return self.until(lambda text: all(re.search(each, text, re.M) for each in patterns))

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def top(self, *args, **options):
        self.launch("top", *args, **options)

    def launch(self, *args, before="", after=""):
        """Starts sonde, and notes its process id and the terminal's modes."""
        words = shlex.join(map(str, self.sonde.argv(*args)))
        (self.sonde.folder / "launch").write_text(
            f"ulimit -c 0; echo $$ >pid; {before} exec {words} {after}")
        (self.sonde.folder / "pid").unlink(missing_ok=True)
        self.press(r"printf '\033[H\033[J'; stty -g >modes; sh launch", "Enter")
        self.until(lambda _: (self.sonde.folder / "pid").exists())

    @property
    def pid(self):
        return int((self.sonde.folder / "pid").read_text())

    def status(self):
        """Waits for the prompt, checks that sonde restored the terminal, and returns $?."""
        self.see(rf"{PROMPT}\d+\s*\Z")
        assert self.ask("alternate_on") == "0" and self.ask("keypad_cursor_flag") == "0"
        assert self.ask("cursor_flag") == "1"
        modes = run(["stty", "-g", "-F", self.ask("pane_tty")]).stdout
        assert modes == (self.sonde.folder / "modes").read_text()
        return int(re.findall(rf"{PROMPT}(\d+)", self.text())[-1])

    def quit(self):
        self.press("q")
        return self.status()


def shares(text):
    """The rows on a screen, in order: (name, self, total)."""
    return [(name, own, total) for own, total, name
            in re.findall(rf"^ *({SHARE}) +({SHARE})  (\S.*?)(?:  .*)?$", text, re.M)]


def sample_count(text):
    found = re.search(r"^Measured  ([\d,]+) samples?", text, re.M)
    return int(found[1].replace(",", "")) if found else 0


@contextlib.contextmanager
def open_terminal(sonde):
    """Runs dash, because bash would repair the terminal modes that a program leaves behind."""
    need("tmux", "dash")
    terminal = Terminal(sonde)
    settings = {"LC_ALL": "C.UTF-8", "TMPDIR": str(sonde.folder)}
    terminal.tmux("new-session", "-d", "-x", 100, "-y", 30, "-c", sonde.folder,
                  "env", "TERM=screen", f"PS1={PROMPT}$? ", "dash", "-i", env=os.environ | settings)
    try:
        terminal.see(PROMPT)
        yield terminal
    finally:
        terminal.tmux("kill-server", status=None)
