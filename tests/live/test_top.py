"""sonde top, through a real terminal."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from support.capture_format import Builder
from support.drivers.record import denying, wait_until
from support.drivers.scopes import cgroup
from support.harness import Capture, run, start
from support.synthetic.hostile_names import HOSTILE_NAMES, hostile_capture
from support.synthetic.script_captures import namesakes
from support.targets.three_to_one import count_three_to_one
from support.tools.tmux import open_terminal, sample_count, shares

FOR_EVER = 10**9
WAITING = ("sh", "-c", "echo printed; exec sleep 600")


@pytest.fixture
def terminal(sonde):
    with open_terminal(sonde) as opened:
        yield opened


@pytest.fixture
def live(terminal):
    terminal.sonde.need_perf_events()
    return terminal


@pytest.fixture
def known(folder):
    """100 samples, with recursion through another function."""
    made = Builder()
    made.sample(["main", "parse", "lex"], 50)
    made.sample(["main", "parse"], 20)
    made.sample(["main", "emit", "parse", "block", "parse", "lex"], 20)
    made.sample(["worker", "emit"], 10, tid=77, comm="helper")
    return made.save(folder / "known.data")


def save(terminal):
    """Returns the capture, and the options with which sonde says to read it."""
    path = terminal.sonde.folder / "saved.data"
    path.unlink(missing_ok=True)
    terminal.press("w", path.name, "Enter")
    wait_until(path.exists)
    options = re.search(r"`sonde report (.*)saved.data`", terminal.see("Saved; .*`$"))[1]
    return Capture(terminal.sonde, path), options.split()


def assert_matches_report(text, capture, *options):
    report = capture.sonde.run("report", *options, capture.path).stdout
    assert shares(text)[:6] == shares(report)[:6] != []


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
def test_a_command_is_shown_as_the_report_of_its_capture_has_it(terminal, engine):
    sonde = terminal.sonde
    program = sonde.compile("three_to_one.c", "-g")
    sonde.need_sampler(engine)
    if engine != "bpf":
        terminal.sonde = denying(sonde, "bpf" if engine == "perf" else "perf_event_open")
    terminal.top("-F", 4000, "--", "sh", "-c", f"{program}; echo out; echo err >&2; exit 7")
    terminal.see("ENDED with status 7", rf"\({engine} engine\)", "^Missed ", "^Output +err")
    terminal.press("s")
    text = terminal.see("by total")
    totals = {name: float(total.strip("<>%")) for name, _, total in shares(text)}
    assert totals["heavy"] / (totals["heavy"] + totals["light"]) == pytest.approx(0.75, abs=0.1)
    capture, _ = save(terminal)
    assert sample_count(text) == capture.info()["samples"] and not capture.info()["cut_short"]
    assert_matches_report(text, capture, "--sort", "total")

    terminal.press("/", "heavy", "Enter", "Enter")
    terminal.see(r"  main .*\n.* 1 caller .*\n.*  heavy ")
    terminal.press("Enter")
    terminal.see("Code of heavy", r"% +\d+ +spin\(3 \* steps\)")
    terminal.press("a", "a")
    terminal.see(r"%  +[0-9a-f]{3,} +(imul|madd|add)")
    terminal.press("o")
    terminal.see("^out\nerr$")
    assert terminal.quit() == 7
    terminal.see("^out\nerr$")
    assert not list(sonde.folder.glob("sonde-*"))


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
def test_a_new_rate_reaches_the_commands_children_and_a_reset_can_be_reported(live, engine):
    live.sonde.need_sampler(engine)
    program = live.sonde.compile("three_to_one.c")
    live.top("--engine", engine, "--", "sh", "-c", f"{program} {FOR_EVER} & echo $! >child; wait")
    live.see("at 999 Hz", "  heavy ")
    live.press("f", "fast", "Enter")
    live.see("the rate is a number from 1 to 100000, not fast")
    live.press("f", "2000", "Enter")
    live.see("at 2000 Hz", "  heavy ")
    live.press("r", "?")
    live.see("Reset the counts")
    live.press("?")
    live.until(lambda text: sample_count(text) > 50)
    os.kill(int((live.sonde.folder / "child").read_text()), signal.SIGKILL)
    text = live.see("ENDED with status 0")
    capture, options = save(live)
    assert options[0] == "--from" and "at 2000 Hz" in " ".join(capture.info()["notes"])
    assert_matches_report(text, capture, *options)
    assert sample_count(text) == sum(stack.count for stack in capture.stacks(*options))
    assert sample_count(text) < capture.info()["samples"]
    assert live.quit() == 0


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
def test_a_new_rate_keeps_the_samples_and_follows_an_orphan(live, engine):
    live.sonde.need_sampler(engine)
    early = live.sonde.compile("three_to_one.c", output="early")
    late = live.sonde.compile("three_to_one.c", output="late")
    os.mkfifo(live.sonde.folder / "go")
    script = f"(sh -c 'echo $$ >orphan; read go <go; exec {late} {FOR_EVER}' &); "
    script += f"{early} {FOR_EVER} & echo $! >child; wait; touch done; exec sleep 99"
    live.top("--engine", engine, "--", "sh", "-c", script)
    live.until(lambda text: sample_count(text) > 50)
    os.kill(int((live.sonde.folder / "child").read_text()), signal.SIGKILL)
    live.until(lambda _: (live.sonde.folder / "done").exists())

    def samples_of(program):
        rows = save(live)[0].report("--by", "process")["rows"]
        return sum(row["self"] for row in rows if program.name in row.values())

    before = samples_of(early)
    live.press("f", "500", "Enter")
    live.see("at 500 Hz; earlier samples are kept")
    (live.sonde.folder / "go").write_text("\n")
    try:
        live.until(lambda _: samples_of(late) > 20)
    finally:
        os.kill(int((live.sonde.folder / "orphan").read_text()), signal.SIGKILL)
    assert samples_of(early) >= before > 0 and sample_count(live.text()) >= before
    assert live.quit() == 0


def test_sampling_goes_on_behind_a_pause_and_a_stopped_terminal(live):
    program = live.sonde.compile("three_to_one.c")
    with start([program, FOR_EVER]) as target:
        live.top("-p", target.pid)
        live.see("LIVE", "  heavy ")
        live.press("p")
        paused = sample_count(live.see("PAUSED"))
        live.until(lambda _: save(live)[0].info()["samples"] > paused + 50)
        assert sample_count(live.text()) == paused
        live.press("p")
        live.see("LIVE")

        live.press("C-s", "i")
        (spool,) = [fd for fd in Path(f"/proc/{live.pid}/fd").iterdir()
                    if re.search(r"/(#\d+|sonde-\w+) \(deleted\)", os.readlink(fd))]
        size = spool.stat().st_size
        wait_until(lambda: spool.stat().st_size > size)
        live.press("C-q")
        live.see("What was measured", "^Missed")
        target.kill()
        live.see("ENDED: the target is gone")
    assert live.quit() == 0


def test_the_event_can_be_changed_and_a_mistake_costs_nothing(live):
    live.top("--", "sh", "-c", "while :; do sleep 0.02; done")
    live.see("LIVE")
    live.press("e", "page-fault", "Enter")
    live.see(r"did you mean page-faults\?")
    live.press("e", "page-faults,task-clock", "Enter")
    live.see(r"^Measured  [1-9].* of page-faults")
    live.press("Tab")
    live.see("^Measured .* of task-clock")
    live.press("w", "missing/x.data", "Enter")
    live.see("cannot write missing/x.data: No such file or directory; save it elsewhere")
    first, *later = (each["event"] for each in save(live)[0].info()["events"])
    assert later == ["page-faults", "task-clock"]
    live.press("e", first, "Enter")
    live.see(f"Now sampling {first} at", f"^Measured .* of {first}")
    assert live.quit() == 0


def test_a_cgroup_is_split_by_process(root_sonde, live):
    program = root_sonde.compile("three_to_one.c")
    with cgroup() as group:
        with start(["sh", "-c", f"echo $$ >{group}/cgroup.procs; exec {program} {FOR_EVER}"]) as p:
            live.top("--cgroup", group)
            live.see("  heavy ")
            live.press("b", "b")
            live.see(rf"% +\d+  {p.pid} +three_to_one")
            live.press("Enter")
            live.see("Functions of three_to_one", "  heavy ")
            assert live.quit() == 0


def test_a_user_who_may_not_watch_the_machine_is_told_what_else_to_do(user_sonde):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 0:
        pytest.skip("every user may watch this machine")
    with open_terminal(user_sonde) as terminal:
        terminal.resize(300, 30)
        terminal.top()
        assert terminal.status() == 1
        terminal.see("kernel.perf_event_paranoid.*; or name a target: `sonde top -- COMMAND`")


@pytest.mark.parametrize("options", [["-b"], ["-gF", 99], ["-bgF99"], ["--fr", 99]])
def test_options_do_not_turn_a_command_into_a_file(live, options):
    live.top(*options, "--", "./nonesuch")
    live.status()
    assert not re.search("unknown option|put -- before it", live.text("-J"))


def test_redirected_streams_stay_the_commands_own(live):
    (live.sonde.folder / "in").write_text("given\n")
    live.top("--", "cat", after="<in >out")
    live.see("ENDED with status 0")
    assert live.quit() == 0
    assert (live.sonde.folder / "out").read_text() == "given\n"


@pytest.mark.parametrize("ending, status", [("q", 0), ("C-c", 130), (signal.SIGTERM, 143),
                                            (signal.SIGHUP, 129)])
def test_every_ending_restores_the_terminal_and_prints_the_output(live, ending, status):
    live.top("--", *WAITING)
    live.see("LIVE", "^Output +printed")
    if isinstance(ending, str):
        live.press(ending)
    else:
        os.kill(live.pid, ending)
    assert live.status() == status
    live.see("^printed$")


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_quitting_ends_a_stopped_command(live, engine):
    live.top("--engine", engine, "--", "sh", "-c",
             "trap 'exit 5' TERM; echo pid $$; kill -STOP $$; sleep 600")
    stat = Path(f"/proc/{re.search(r'Output +pid ([0-9]+)', live.see('^Output +pid'))[1]}/stat")
    wait_until(lambda: re.search(r"\) [Tt]", stat.read_text()))
    assert live.quit() == 5


def test_the_wait_for_a_slow_command_is_explained(live):
    live.top("--", "sh", "-c", "trap '' TERM; echo printed; exec sleep 600")
    live.see("^Output +printed")
    live.press("q")
    waiting = r"waiting for the command \(pid (\d+)\)"
    os.kill(int(re.search(waiting, live.see(waiting))[1]), signal.SIGKILL)
    live.status()
    live.see("^printed$")


def test_a_pause_does_not_let_an_ended_recording_be_reset(live):
    with start([live.sonde.compile("three_to_one.c"), FOR_EVER]) as target:
        live.top("-gp", target.pid)
        live.see("LIVE", "  heavy ")
        live.press("p")
        live.see("PAUSED")
        target.kill()
        live.see("PAUSED  ENDED")
    live.press("r")
    live.see("The recording has ended", "  heavy ")
    assert live.quit() == 0


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
def test_a_new_rate_takes_hold_among_short_processes(live, engine):
    live.sonde.need_sampler(engine)
    live.top("--engine", engine, "--", "sh", "-c",
             "for i in 1 2 3; do while :; do /bin/true; done & done; wait")
    live.see("LIVE")
    for rate in range(500, 503):
        live.press("f", rate, "Enter")
        live.see(f"at {rate} Hz")
    assert live.quit() == 0


def test_a_crash_restores_the_terminal_and_keeps_the_output(live):
    live.top("--", "sh", "-c", "echo printed", before="ASAN_OPTIONS=$ASAN_OPTIONS:handle_segv=0")
    live.see("ENDED")
    os.kill(live.pid, signal.SIGSEGV)
    assert live.status() == 128 + signal.SIGSEGV
    assert Path(re.search(r"printed is in (\S+)", live.text("-J"))[1]).read_text() == "printed\n"


def test_a_recording_that_cannot_be_written_gives_the_terminal_back(live):
    program = live.sonde.compile("three_to_one.c")
    live.top("-F", 10000, "--", program, before="ulimit -f 1;")
    assert live.status() == 1
    assert "cannot write the recording: File too large; set TMPDIR" in live.text("-J")


@pytest.mark.parametrize("args", [("--", *WAITING), ("known.data",)])
def test_ctrl_z_gives_the_terminal_back_until_fg(live, known, args):
    live.top(*args)
    live.see("Functions by self")
    for _ in range(2):
        live.press("C-z")
        assert live.status() == 128 + signal.SIGTSTP
        live.press("fg", "Enter")
        live.see("Functions by self")
    live.press("?")
    live.see("Show these keys")
    assert live.quit() == 0


def test_losing_the_terminal_ends_sonde(terminal, known):
    terminal.top(known, before="trap '' HUP;")
    terminal.see("Functions by self")
    stat = Path(f"/proc/{terminal.pid}/stat")
    terminal.tmux("kill-server")
    wait_until(lambda: run(["grep", "-qs", ") [^Z]", stat], status=None).returncode)


def test_a_session_is_browsed_like_a_file(terminal, known):
    (known.parent / "samples/one").mkdir(parents=True)
    known.rename(known.parent / "samples/one/a.data")
    terminal.top("--session", "one", "--session-dir", ".")
    terminal.see("70.0%  lex")


def test_callers_and_callees_count_each_sample_once(terminal, known):
    terminal.top(known)
    assert_matches_report(terminal.see("1/6"), Capture(terminal.sonde, known))
    terminal.press("Down", "Enter")
    assert shares(terminal.see("Calls of parse", "3 callers", "2 callees")) == [
        ("block", "-", "20.0%"), ("emit", "-", "20.0%"), ("main", "20.0%", "70.0%"),
        ("parse", "20.0%", "90.0%"), ("lex", "70.0%", "70.0%"), ("block", "-", "20.0%"),
    ]
    terminal.press("Up", "Enter")
    terminal.see("Calls of main", "0 callers")
    terminal.press("Left", "Left")
    terminal.see("2/6")
    terminal.press("/", "EMI")
    assert shares(terminal.see("matching EMI")) == [("emit", "10.0%", "30.0%")]
    terminal.press("Enter", "r")
    terminal.see("That key is for a live recording")
    assert terminal.quit() == 0


def test_the_filters_of_report_apply_to_an_archive_and_to_a_pipe(terminal, known):
    terminal.sonde.run("archive", "-o", "known.archive", known)
    terminal.top("-t", "helper", "known.archive")
    assert shares(terminal.see("^Selected  10 samples"))[0] == ("emit", "100.0%", "100.0%")
    assert terminal.quit() == 0
    terminal.top("-", before=f"cat {known} |")
    terminal.see("1/6")
    terminal.press("b", "b", "b", "Down", "Enter")
    terminal.see("Functions of helper", r"100.0% +100.0%  emit")
    assert terminal.quit() == 0


@pytest.mark.parametrize("command", ["calls", "branches"])
def test_exact_counts_lead_to_their_code(terminal, command):
    _, capture = count_three_to_one(terminal.sonde, command)
    terminal.top(capture.path)
    count = f"{capture.report('--by', 'symbol')['rows'][0]['self']:,}"
    terminal.see(rf"{count} .* heavy ")
    terminal.press("Enter")
    if command == "calls":
        terminal.see(r" 10  main .*\n.* 1 caller")
        terminal.press("Enter")
    terminal.see("Code of heavy", r"spin\(3 \* steps\)")
    assert terminal.quit() == 0


def test_a_trace_is_browsed_by_its_calls(terminal):
    terminal.sonde.run("trace", "--engine", "ptrace", "--stacks", "--save", "trace.data", "true")
    terminal.top("trace.data")
    terminal.see("system calls", "Calls +Function")
    assert terminal.quit() == 0


@pytest.mark.parametrize("settings", ["", "LC_ALL=C NO_COLOR=1"])
def test_names_stay_text_in_any_locale(terminal, folder, settings):
    made = Builder()
    made.sample(["main", "größe_日本"], 20)
    terminal.top(hostile_capture(folder / "hostile.data"), made.save(folder / "wide.data"),
                 before=settings)
    text = terminal.see(f"1/{len(HOSTILE_NAMES) + 2}", "quit")
    for name in (r"two\x0alines", r"\x1b[31mred", r"bad\xffbyte", r"back\slash %s",
                 "gr??e_??" if settings else "größe_日本"):
        assert f"  {name} " in text
    assert text.isascii() == bool(settings)
    assert bool(re.search(r"\x1b\[3[13]m", terminal.text("-e"))) != bool(settings)
    assert terminal.quit() == 0


def test_no_keys_at_any_size_break_it(terminal, folder):
    generator = random.Random(8)
    keys = [*"jkgGabsunie?/x ", "Enter", "Enter", "Left", "Tab", "NPage", "BSpace", "C-l"]
    terminal.top(hostile_capture(folder / "hostile.data"))
    terminal.see("Functions by self")
    for size in [(1, 1), (2, 3), (10, 2), (39, 5), (41, 6), (200, 4), (7, 50), (300, 90)] * 2:
        terminal.resize(*size)
        terminal.press(*generator.choices(keys, k=40))
    terminal.resize(60, 12)
    terminal.press("Enter", "i", "?")
    terminal.see("Arrows  Move")
    assert terminal.quit() == 0


@pytest.mark.parametrize("args, options, status, message", [
    (["known.data"], {"after": "| cat"}, 0, "top needs a terminal"),
    (["known.data"], {"before": "TERM=nonesuch"}, 1, "the terminal type nonesuch is unknown"),
    (["--", "touch", "ran"], {"before": "TERM=dumb"}, 1, "type dumb cannot show a screen"),
    (["ls"], {}, 1, "to run a command, put -- before it"),
    (["--", "./nonesuch"], {}, 127, "cannot run ./nonesuch"),
    (["known.data", "--function", "lax"], {}, 1, "did you mean 'lex'"),
])
def test_what_cannot_work_is_explained(terminal, known, args, options, status, message):
    terminal.top(*args, **options)
    assert terminal.status() == status
    assert message in terminal.text("-J") and not (terminal.sonde.folder / "ran").exists()


def test_namesakes_in_scripts_have_their_files_and_their_own_calls(terminal, folder):
    terminal.top(namesakes().save(folder / "scripts.data"))
    terminal.see(r"Cart\.total +cart\.py")
    terminal.press("/", "srv/shop", "Enter")
    terminal.see("matching srv/shop")
    terminal.press("Enter")
    assert "vendor" not in terminal.see("1 caller", r"<module> +srv/shop/__init__\.py")
