"""The translator, beside the stepping engine and beside what the programs do natively."""

import platform
import signal

import pytest

from support.drivers.exact import COMMANDS, branches, calls_of, follow
from support.drivers.record import under, whole
from support.harness import PROGRAMS, Capture, need, run, samples
from support.targets import random_program
from support.targets.random_program import assemble

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs are x86-64's")

# Half of the programs are linked where their addresses do not fit into a 32-bit immediate.
PLACES = ["-Wl,-Ttext-segment=0x400000", "-Wl,-Ttext-segment=0x7654320000"]


@pytest.fixture(params=["amd", "intel", "none"])
def each_tuning(request, monkeypatch):
    monkeypatch.setenv("SONDE_TUNE", request.param)


def both_engines(sonde, *command, **options):
    sonde.prefix = ("setarch", "-R")
    captures = {}
    for engine in "exact", "step":
        capture = follow(sonde, "branches", "--engine", engine, *command, **options)
        instructions = capture.info()["instructions"]
        threads = sorted(branches(capture))  # their ids may have wrapped around
        captures[engine] = (capture.recording.stdout, instructions, threads)
    return captures["exact"], captures["step"]


@pytest.mark.usefixtures("each_tuning")
@pytest.mark.parametrize("seed", range(6))
def test_a_random_program_takes_the_branches_that_stepping_finds(sonde, seed):
    program = assemble(sonde.folder, random_program.program(seed), PLACES[seed % 2])
    exact, step = both_engines(sonde, program)
    assert exact == step and len(exact[2][0]) > 6
    assert exact[0] == run([program]).stdout


@pytest.mark.usefixtures("each_tuning")
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("seed", range(2))
def test_signals_at_any_instruction_change_nothing(sonde, command, seed):
    def outcome(timer_us):
        text = random_program.program(seed, 30000, timer_us, syscalls=False)
        capture = follow(sonde, command, assemble(sonde.folder, text, PLACES[seed % 2]))
        handled = {row["symbol"]: row["self"] for row in capture.report("--by", "symbol")["rows"]}
        assert bool(handled.pop("handler", 0)) == bool(handled.pop("restorer", 0)) == bool(timer_us)
        return capture.recording.stdout, handled

    assert outcome(150) == outcome(0)


def ending_in_exit(body):
    return f".globl _start; _start: {body}; done: mov $60, %eax; mov $0, %edi; syscall\n"


@pytest.mark.usefixtures("each_tuning")
@pytest.mark.parametrize("way_back", ["jmp again", "jnz again", "call popper", "jmp *%rbx",
                                      "push %rbx; ret"])
def test_no_kind_of_loop_overruns_its_log(sonde, way_back):
    text = ending_in_exit("lea again(%rip), %rbx; mov $2000000, %ebp; call popper\n"
                          f"popper: pop %rax; again: dec %ebp; jz done; {way_back}")
    capture = follow(sonde, "branches", assemble(sonde.folder, text))
    assert capture.info()["branches"] == 2000001


@pytest.mark.usefixtures("each_tuning")
def test_returns_only_read_the_stack_and_are_told_apart(sonde):
    """The two return addresses share an entry of the translator's return table."""
    text = ending_in_exit("""mov $2, %ebp; jmp 1f
        .balign 65536; 1: call far; back: dec %ebp; jnz 1b
        lea constant(%rip), %rsp; ret
        .balign 65536; far: call near; after: ret; near: ret
        .section .rodata; constant: .quad done; .text""")
    exact, step = both_engines(sonde, assemble(sonde.folder, text))
    assert exact == step and [branch[0] for branch in exact[2][0]].count("return") == 5


@pytest.fixture
def quirks(sonde):
    return sonde.compile("exact/quirks.c", "-static")


@pytest.mark.parametrize("mode", ["counts", "signals", "jumps", "switches", "generates", "aligns",
                                  "forks"])
def test_a_quirk_takes_the_branches_that_stepping_finds(sonde, quirks, mode):
    exact, step = both_engines(sonde, quirks, mode, env={"PATH": "/usr/bin"})
    assert exact == step and exact[0] == run([quirks, mode]).stdout


@pytest.mark.parametrize("flags", ["-static", "-pie", "-shared -fPIC"])
def test_relative_operands_reach_their_data_wherever_it_is(sonde, flags):
    program = sonde.compile("exact/operands.c", *flags.split())
    if "-shared" in flags:
        run(["gcc", "-o", "user", program], cwd=sonde.folder)
        program = "./user"
    assert follow(sonde, "branches", program).recording.stdout == "1184 1033\n"


def test_the_fast_path_of_counting_agrees_with_the_slow_path(sonde):
    """With a toggle, every run takes the slow path. sqlite has recursion, stubs, tail calls."""
    need("sqlite3")
    sonde.prefix = ("setarch", "-R")
    query = "with recursive n(i) as (select 1 union select i + 1 from n where i < 300) " \
            "select sum((i + (i * (i - (i / 2)))) % 7) from n"

    def counts(*options):
        capture = follow(sonde, "calls", *options, "sqlite3", ":memory:", query)
        rows = capture.report("--all", "--image", "libsqlite3")["rows"]
        arcs = sonde.run("export", "-f", "callgrind", "--image", "libsqlite3", capture.path).stdout
        return ({row["symbol"]: (row["self"], row["total"], row["calls"]) for row in rows},
                sorted(line for line in arcs.splitlines() if line.startswith(("calls=", "0x"))),
                sorted((s.frames, s.count) for s in capture.stacks("--function", "sqlite3_step")))

    fast = counts()
    assert fast == counts("--toggle-collect", "*") and len(fast[0]) > 300


@pytest.mark.parametrize("flags", ["-static", "-no-pie", "-pie -Wl,-z,lazy", "-pie -fno-plt"])
def test_calls_are_the_known_ones(each_sonde, flags):
    program = each_sonde.compile("exact/quirks.c", *flags.split())
    capture = follow(each_sonde, "calls", program, "counts")
    calls, rows = calls_of(capture), {row["symbol"]: row for row in capture.report()["rows"]}
    known = {"leaf": 107, "tail_caller": 7, "getppid": 5, "fibonacci": 177}
    assert {name: calls[name] for name in known} == known
    assert rows["fibonacci"]["total"] == rows["fibonacci"]["self"]
    stacks = capture.stacks()
    assert whole(stacks) == capture.info()["instructions"]
    assert samples(stacks, "main", "counts") == rows["counts"]["total"]
    assert samples(stacks, "counts", "tail_caller", "leaf") == rows["leaf"]["self"] * 7 / 107


@pytest.mark.parametrize("mode, callers", [
    ("signals", ["main", "signals", "on_signal"]),
    ("jumps", ["main", "jumps"]),
    ("switches", ["coroutine"]),
])
def test_calls_that_end_unusually_leave_the_right_context(sonde, quirks, mode, callers):
    stacks = follow(sonde, "calls", quirks, mode).stacks()
    leaves = [stack for stack in stacks if stack.holds("leaf")]
    assert leaves and all(s.holds(*callers) and s.frames[-2] == callers[-1] for s in leaves)
    assert all(s.frames[-3:] == ["main", "switches", "fibonacci"]
               for s in stacks if s.holds("fibonacci"))
    assert whole(stacks) == samples(stacks)


def test_a_crash_is_at_its_native_address(sonde, quirks):
    capture = follow(sonde, "branches", "--last", 5, quirks, "crash", status=128 + signal.SIGSEGV)
    [last] = branches(capture)
    assert len(last) == 5 and (last[-1][0], last[-1][3]) == ("return", "crash")


def test_what_cannot_be_translated_is_named_and_runs_natively(sonde, quirks):
    capture = follow(sonde, "calls", quirks, "uses_gs", status=1)
    assert capture.recording.stdout == "42\n" and capture.info()["gaps"] == 1
    assert "cannot run a use of the gs segment, at 0x" in capture.recording.stderr
    assert "ran unobserved" in sonde.run("calls", "-q", quirks, "uses_gs", status=1).stderr


def test_every_signal_of_a_storm_is_a_call_with_native_registers(sonde):
    capture = follow(sonde, "calls", sonde.compile("exact/threads.c", "-static"), "storm", 1000)
    assert capture.recording.stdout == "foreign 0, wrong 0, counted 0\n"
    assert f"taken {calls_of(capture)['on_tick']}\n" in capture.recording.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_threads_and_children_come_and_go_while_logs_fill(sonde, command):
    capture = follow(sonde, command, sonde.compile("exact/threads.c", "-static"), "relay", 1000)
    if command == "calls":
        assert calls_of(capture)["mix"] == 300 * (8 * 1000 + 1)
    else:
        threads = branches(capture, "--kind", "call", "--function", "run_leg")
        assert [[call[3] for call in calls].count("churn") for calls in threads] == [1000] * 8


def test_restartable_sequences_stay_atomic(sonde):
    capture = follow(sonde, "calls", sonde.compile("exact/threads.c"), "rseq", 300000)
    assert capture.recording.stdout == "foreign 0, wrong 0, counted 1200000\n"


def test_stepped_threads_and_handlers_are_counted(sonde):
    program = sonde.compile("exact/atomics.c", "-static")
    capture = follow(sonde, "calls", "--engine", "step", program)
    assert capture.recording.stdout == "1060\n"
    assert (calls_of(capture)["add"], calls_of(capture)["on_signal"]) == (60, 1)


def test_last_and_sample_keep_parts_of_the_whole_trace(sonde):
    program = assemble(sonde.folder, random_program.program(1, 300))
    [everything] = branches(follow(sonde, "branches", program))
    assert len(everything) > 2000
    for count in 1, 1000, 10**6:
        [kept] = branches(follow(sonde, "branches", "--last", count, program))
        assert kept == everything[-count:]
    for period in 10, 32, 1000:
        words = ("--engine", "exact", "--sample", period, program)
        [kept] = branches(follow(sonde, "branches", *words))
        assert kept == [branch for end in range(period, len(everything) + 1, period)
                        for branch in everything[max(end - 32, 0):end]]


def test_max_size_keeps_the_start_and_lets_the_target_finish(sonde):
    program = assemble(sonde.folder, random_program.program(1, 1000000, syscalls=False))
    capture = follow(sonde, "branches", "--max-size", "16K", program)
    assert capture.recording.stdout == run([program]).stdout
    assert "it reached --max-size" in capture.recording.stderr
    assert 8192 < capture.path.stat().st_size <= 16384
    [start] = branches(capture, "--limit", 100)
    short = assemble(sonde.folder, random_program.program(1, 100, syscalls=False))
    assert start == branches(follow(sonde, "branches", short))[0][:100]


def test_toggle_collect_keeps_what_runs_inside(sonde, quirks):
    rows = follow(sonde, "calls", quirks, "counts").report()["rows"]
    everything = {row["symbol"]: row for row in rows}
    toggles = ["--toggle-collect=tail_c*", "--toggle-collect=fibonacci"]
    capture = follow(sonde, "calls", *toggles, quirks, "counts")
    inside = everything["tail_caller"]["total"] + everything["fibonacci"]["total"]
    assert capture.info()["instructions"] == inside
    assert [calls_of(capture)[name] for name in ("leaf", "tail_caller", "fibonacci")] == [7, 7, 177]
    assert follow(sonde, "branches", *toggles, quirks, "counts").info()["instructions"] == inside


@pytest.mark.parametrize("command", COMMANDS)
def test_toggle_collect_matches_cpp_names_as_the_function_filter_does(sonde, command):
    need("g++")
    program = sonde.folder / "templates"
    run(["g++", "-O0", "-static", "-o", program, PROGRAMS / "exact/templates.cc"])
    everything = follow(sonde, "calls", program)

    def selected(pattern):
        return sum(row["self"] for row in everything.report("--function", pattern)["rows"])

    shared = ["push", "Stack::push", "db::Stack::push", "db::Stack<int>::push(int)", "fill",
              "_ZN2db5StackIiE4pushEi", "p[u]sh", "pop", "db::Stack<int>::push",
              "_Z*5StackIiE4push*"]
    expected = {pattern: selected(pattern) for pattern in shared}
    of_ints = expected["db::Stack<int>::push(int)"]
    assert 0 < of_ints < expected["push"]
    assert expected["db::Stack<int>::push"] == expected["_Z*5StackIiE4push*"] == of_ints
    for pattern, instructions in expected.items():
        capture = follow(sonde, command, f"--toggle-collect={pattern}", program)
        assert capture.info()["instructions"] == instructions, pattern


@pytest.mark.parametrize("command", COMMANDS)
def test_a_toggle_that_never_runs_is_named(sonde, quirks, command):
    capture = follow(sonde, command, "--toggle-collect=fibonaci", quirks, "counts")
    assert "nothing ran inside" in capture.recording.stderr


@pytest.mark.parametrize("engine", ["exact", "step"])
def test_a_32_bit_program_is_refused_and_runs_natively(sonde, engine):
    text = ".globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80\n"
    program = assemble(sonde.folder, text, "-m32")
    try:
        run([program], status=7)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    said = follow(sonde, "calls", "--engine", engine, program, status=7).recording.stderr
    assert "it is a 32-bit program; try `sonde record`" in said


def test_a_full_disk_ends_the_trace_but_not_the_target(root_sonde):
    need("unshare")
    if run(["unshare", "-m", "true"], status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    program = assemble(root_sonde.folder, random_program.program(1, 1000000, syscalls=False))
    (root_sonde.folder / "disk").mkdir()
    script = 'mount -t tmpfs -o size=16k none disk && "$@"; echo status $? >&2; cp disk/trace .'
    done = under(root_sonde, "unshare", "-m", "sh", "-c", script, "sh").run(
        "branches", "-o", "disk/trace", program)
    assert done.stdout == run([program]).stdout
    assert "No space left on device" in done.stderr and "status 1" in done.stderr
    assert branches(Capture(root_sonde, root_sonde.folder / "trace"), "--limit", 1)
