"""--path finds a file however the program names it, and every output says what it lacks."""

import sys

import pytest

from support.drivers.trace import Tracer, calls, parse
from support.synthetic.trace_captures import TraceBuilder

# Each mode marks its call. Those from 0o701 on are about another file of the same name.
SCRIPT = """
import os, socket
os.chmod("top/file", 0o601)
os.chdir("top/sub")
os.chmod("../file", 0o602)
os.chmod("file", 0o701)
os.chmod("./../sub/..//file", 0o603)
os.chmod(os.getcwd() + "/../file", 0o604)
folder = os.open(".", os.O_RDONLY)
os.chdir("/")
os.chmod("../file", 0o605, dir_fd=folder)
os.chmod("file", 0o702, dir_fd=folder)
os.fchdir(folder)
if not os.fork():
    os.chmod("../file", 0o606)
    os._exit(0)
os.wait()
socket.socket(socket.AF_UNIX).connect_ex("../file")
"""


def marks(events):
    return [call["args"].get("mode", call["name"]) for call in calls(events)]


@pytest.fixture
def tree(folder):
    setup = "mkdir -p top/sub && touch top/file top/sub/file && ln -s top link"
    return folder, ["sh", "-c", f'[ -e top ] || {{ {setup}; }}; exec "$@"', "-",
                    sys.executable, "-I", "-S", "-c", SCRIPT]


def test_a_file_is_found_by_any_of_its_names(tracer, tree):
    folder, command = tree
    select = ["-e", "*chmod*,connect"]
    live = tracer.events(*select, "--path", folder / "top/file", *command)
    assert marks(live) == [*(f"0{mode}" for mode in range(601, 607)), "connect"]

    tracer.events(*select, "--save", "t.data", *command)
    for path in (folder / "top/file", "top/file", "./top/sub/../fil?", folder / "link/file"):
        saved = tracer.sonde.run("trace", "-i", "t.data", "--format", "json", "--path", path)
        assert marks(parse(saved.stdout)) == marks(live), path


def test_a_summary_in_json_has_the_losses(sonde, folder):
    trace = TraceBuilder()
    trace.call("close", 1)
    trace.write("loss", time_ns=trace.time_ns, kind=0, count=9)
    shown = sonde.run("trace", "-i", trace.save(folder / "t.data"), "-s", "--format", "json")
    assert [(e["type"], e.get("count")) for e in parse(shown.stdout)] == [
        ("lost", 9), ("summary", None)]


def test_a_file_has_the_notes_of_its_trace(user_sonde):
    tracer = Tracer(user_sonde, "ptrace")
    command = [user_sonde.compile("ptrace/sandboxed.c"), "undumpable"]
    assert "sonde: sandboxed" in tracer.text("-s", *command).splitlines()[-1]
    last = tracer.events(*command)[-1]
    assert last["type"] == "note" and "not dumpable" in last["text"]
    assert tracer.run(*command).stderr.count("not dumpable") == 1
