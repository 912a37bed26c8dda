"""opcontrol and oprof_start. Every daemon covers only a cgroup of its test's."""

import os
import re
import shlex

import pytest

from support.drivers.daemon import is_locked, kill, numbered_script, splits_of_script
from support.drivers.record import wait_until
from support.harness import BINARY, need, run
from support.readers.oprofile_xml import validate
from support.targets.oprofile_demo import build_demo
from support.tools.tmux import open_terminal

TOOLS = "opcontrol operf ocount opreport opannotate opgprof ophelp oparchive oprof_start".split()


@pytest.fixture
def op(daemon):
    """opcontrol, confined."""
    daemon.opcontrol(f"--session-dir={daemon.dir}", f"--cgroup={daemon.group}")
    return daemon.opcontrol


def stored(daemon, name="daemonrc"):
    lines = (daemon.sonde.folder / ".oprofile" / name).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)


@pytest.mark.parametrize("tool", TOOLS)
def test_each_command_is_a_link_beside_sonde(tool):
    assert run([BINARY.parent / tool, "--version"]).stdout.startswith(f"{tool}: oprofile ")


def test_the_usual_script_runs_as_written(daemon, op):
    need("gprof")
    folder = daemon.sonde.folder
    build_demo(daemon.sonde, "-DROUNDS=1600")
    env = daemon.env | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    run(daemon.within("sh", "-c", numbered_script()), cwd=folder, env=env)

    def read(name):
        return (folder / name).read_text()

    for output, split in splits_of_script(read, read(f"annotated{folder}/src/demo.c")).items():
        assert split == pytest.approx(0.75, abs=0.07), output
    validate(read("out.10"), "opreport.xsd")
    assert read("out.3").splitlines()[-4:] == [
        "Using 2.6+ OProfile kernel interface.",
        f"Using log file {daemon.dir}/samples/oprofiled.log",
        "Daemon started.", "Profiler running."]
    assert read("out.5") == "Stopping profiling.\nKilling daemon.\n"
    assert ("999 Hz" in read("out.3")) == ("timer interrupt" in read("out.7"))
    assert "CPU_CLK_UNHALTED" in read("out.13") and not is_locked(daemon.dir)
    log = daemon.log("oprofiled.log")
    counted = int(re.search(r"Nr. non-backtrace samples: (\d+)", log)[1])
    assert counted == daemon.session("first").info()["samples"] and "oprofiled stopped" in log


def test_each_action_says_what_oprofile_said(daemon, op):
    assert op("--init").stdout == "" and op("--stop").stderr == "Daemon not running\n"
    assert "is the oprofile daemon running?" in op("--dump", status=1).stderr
    assert "nothing to save" in op("--save=early").stderr
    assert op("--start-daemon", "--event=TIMER", "-c", 7).stdout.endswith("Daemon started.\n")
    pid = int((daemon.dir / "lock").read_text())
    assert op("--status").stdout.startswith(f"Daemon paused: pid {pid}\n")
    daemon.work("unseen", 100)
    assert op("-s").stdout == "Profiler running.\n"
    daemon.work("seen", 100)
    assert op("-d").stdout == "" and daemon.programs() == {"seen"}

    status = op("--status").stdout
    assert status.startswith(f"Daemon running: pid {pid}\nSession-dir: {daemon.dir}\n"
                             "Event 0: TIMER\nSeparate options: none\nvmlinux file: none\n"
                             "Image filter: none\nCall-graph depth: 7\n")
    assert {"enable: 1", "cpu_type: timer", "backtrace_depth: 7"} <= set(status.splitlines())
    assert op("-t").stdout == "Stopping profiling.\n" and op("-t").stdout == ""
    received = re.findall(r"sample_received: (\d+)", op("--status").stdout)
    assert sum(map(int, received)) == daemon.session().info()["samples"]

    assert op("--save", "one").stdout == "Signalling daemon... done\n"
    assert "already exists" in op("--save=one", status=1).stderr
    assert op("--reset").stdout == "Signalling daemon... done\n"
    assert op("-h").stdout == "Killing daemon.\n" and not is_locked(daemon.dir)
    assert op("--deinit").stderr == "Unloading oprofile module\n"
    assert daemon.programs("one") == {"seen"} and stored(daemon)["CALLGRAPH"] == "7"


@pytest.mark.parametrize("end", ["shutdown", "kill"])
def test_changes_under_a_live_daemon_wait_for_its_end(daemon, op, end):
    op("--start", "--event=TIMER:500", "--event=PAGE_FAULTS:10", "--separate=kernel,cpu")
    assert "--shutdown" in op("--callgraph=3", "--event=TIMER", "--separate=thread").stdout
    assert "Separate options: library kernel cpu\n" in op("--status").stdout
    assert "at 500 Hz" in op("--status").stdout and stored(daemon)["NR_CHOSEN"] == "2"
    op("--shutdown") if end == "shutdown" else kill(daemon.dir)
    op("--start")
    status = op("--status").stdout
    assert "Event 0: TIMER\nSeparate options: thread\n" in status and "depth: 3" in status
    assert "CHOSEN_EVENTS_1" not in stored(daemon)


def test_another_session_directory_waits_too(daemon, op):
    op("--start")
    assert "new settings" in op("--start", "--session-dir=other").stdout
    assert not (daemon.sonde.folder / "other").exists()
    op("--shutdown")
    op("--save=first")
    assert list(daemon.sessions()) == ["first"]
    op("--start")
    assert is_locked(daemon.sonde.folder / "other") and not is_locked(daemon.dir)


def test_obsolete_settings_are_kept_with_a_warning(daemon, op):
    said = op("--buffer-size=65536", "--kernel-range=c0,ff", "--xen=/boot/xen").stderr
    assert said.count("is obsolete") == 3 and "Buffer size: 65536" in op("--status").stdout


def test_a_daemonrc_from_an_editor_is_understood(sonde):
    (sonde.folder / ".oprofile").mkdir()
    path, env = sonde.folder / ".oprofile/daemonrc", os.environ | {"HOME": str(sonde.folder)}
    text = f'\ufeff# mine\r\n\r\nSESSION_DIR="{sonde.folder}/a b"\r\n CALLGRAPH = 9'
    path.write_bytes(text.encode())
    status = sonde.run("opcontrol", "--status", env=env).stdout
    assert f"Session-dir: {sonde.folder}/a b\n" in status and "depth: 9\n" in status
    path.write_text("CALLGRAPH 9\n")
    assert "line 1 of" in sonde.run("opcontrol", "-c", 2, env=env, status=1).stderr
    assert path.read_text() == "CALLGRAPH 9\n"


@pytest.mark.parametrize("words, fault", [
    ("opcontrol --setup", "No options specified for --setup."),
    ("opcontrol --dump --stop", 'Option "--stop" not valid with other options.'),
    ("opcontrol --reset --callgraph=2", 'Option "--reset" not valid with other options.'),
    ("opcontrol -dt", 'Unknown option "-dt". See opcontrol --help'),
    ("opcontrol --shut", 'Unknown option "--shut". See opcontrol --help'),
    ("opcontrol --verbose -c 2", "only be used with --start"),
    ("opcontrol --buffer-size=big", "whole number"),
    ("opcontrol --separate=process", "takes none, lib"),
    ("opcontrol --event=NO_SUCH:1000", "Cannot find event NO_SUCH"),
    ("opcontrol --vmlinux=/no/such", "doesn't exist"),
    ("opcontrol --save=../out", "cannot be the name"),
    ("opcontrol \u2013setup \u2013no-vmlinux", "en dash"),
    ("opcontrol -\u2013callgraph=5", "en dash"),
    ("opcontrol --no\u2011vmlinux", "typographic dash"),
    ("opcontrol --save=\u201cfirst\u201d", "curly quotes"),
    ("opcontrol --setup\u00a0--no-vmlinux", "no-break space"),
    ("opreport -cl \u2013demangle=smart", "en dash"),
    ("opreport -l session:\u2018first\u2019", "curly quotes"),
    ("opannotate --search-dirs \u201csrc\u201d -s", "curly quotes"),
    ("opgprof \u2014help", "typographic dash"),
    ("operf -e \u201cTIMER\u201d true", "curly quotes"),
    ("ocount \u2013b true", "en dash"),
])
def test_a_mistake_is_named_and_stores_nothing(sonde, words, fault):
    env = os.environ | {"HOME": str(sonde.folder)}
    assert fault in sonde.run(*words.split(" "), env=env, status=1).stderr
    assert not list(sonde.folder.iterdir())


def test_the_words_of_a_command_are_its_own(sonde):
    sonde.need_perf_events()
    assert sonde.run("operf", "-g", "echo", "\u201c\u2013x\u201d").stdout == "\u201c\u2013x\u201d\n"


def test_the_panel_steers_the_daemon_and_leaves_it_running(daemon, op):
    op("--vmlinux=/bin/sh")
    vmlinux = stored(daemon)["VMLINUX"]
    with open_terminal(daemon.sonde) as terminal:
        terminal.launch("oprof_start", before=f"export HOME={shlex.quote(daemon.env['HOME'])};")
        terminal.see("not running", r"\[x\] CPU_CLK_UNHALTED +100000", str(daemon.group))
        terminal.press("Enter", "fast", "Enter")
        terminal.see("Invalid count")
        terminal.press("Enter", "2000", "Enter", "Down", "Home", "Enter", "6", "Enter", "s")
        terminal.see(r"\[x\] TIMER +2000 Hz", "Profiler running: .* at 2000 Hz")
        assert stored(daemon)["CALLGRAPH"] == "6" and stored(daemon)["VMLINUX"] == vmlinux

        daemon.work("dropped", 100)
        terminal.press("r", "y", "Enter")
        terminal.see("The current session is empty")
        daemon.work("saved", 100)
        terminal.press("f")
        terminal.see("Flushed", r"running: .*, [1-9][\d,]* samples")
        terminal.press("w", "../out", "Enter")
        terminal.see("cannot be the name")
        terminal.press("w", "one", "Enter", "t")
        terminal.see("Profiler stopped")
        assert daemon.programs("one") == {"saved"}

        terminal.press("Enter", "4", "Enter", "s")
        wait_until(lambda: "backtrace_depth: 4" in op("--status").stdout)
        terminal.resize(50, 9)
        terminal.see("Profiler running", "Call-graph depth +4")
        assert terminal.quit() == 0
    assert op("--status").stdout.startswith("Daemon running")


def test_the_panel_needs_a_terminal(sonde):
    assert "needs a terminal" in sonde.run("oprof_start", status=1).stderr
