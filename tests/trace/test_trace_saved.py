"""The layouts, filters and sums of `sonde trace -i` and `report`, on synthetic traces."""

import random
import struct

import pytest

from support.capture_format import OPEN, TRUNCATED, UNFINISHED, Builder, Code
from support.drivers.trace import calls, parse
from support.harness import Capture
from support.synthetic.trace_captures import X86_64, TraceBuilder

INLINED = Code("helper", file="/src/util.h", line=7)
LOAD = Code("_Z4loadi", offset=0x1F, file="/src/load.cc", line=42, inlined=(INLINED,))
STRIPPED = Code(None, image="/opt/demo/libbare.so", start=0x1A00, offset=0x51)


@pytest.fixture
def saved(folder):
    made = TraceBuilder()
    made.call("openat", 0.5, 0.0424, path=b"/etc/app.conf", result=-2, frames=["main", LOAD])
    made.call("wait4", 1, state=OPEN, args=[2**64 - 1], frames="main")
    made.call("close", 2, 1, [4], tid=11, comm="kid", frames=[STRIPPED], root=TRUNCATED)
    made.call("close", 4, 3, [5], -9, tid=11, comm="kid", frames=[STRIPPED], root=TRUNCATED)
    made.event("exit", 12, tid=11, comm="kid", status=0x80 | 11)
    made.call("wait4", 1, 18.604, [2**64 - 1], 11, frames="main", continued=1)
    made.event("signal", 20, number=17)
    made.write("loss", time_ns=made.time_ns, count=12)
    made.call("exit_group", 1234.5678, args=[3], state=UNFINISHED)
    made.event("exit", 1235, status=3 << 8)
    return made.save(folder / "made.data")


def show(sonde, saved, *options):
    return sonde.run("trace", "-i", saved, *options).stdout


def test_text_has_the_layout_of_perf_trace(sonde, saved):
    def line(call, result):
        return f"{call:<101} {result}"

    frame = " " * 39
    done = sonde.run("trace", "-i", saved)
    wait4 = "wait4(upid: -1, stat_addr: NULL, options: 0, ru: NULL)"
    assert done.stdout.splitlines() == [
        line('     0.500 ( 0.042 ms): app/10 openat(dfd: CWD, filename: "/etc/app.conf", '
             "flags: RDONLY)", "= -1 ENOENT (No such file or directory)"),
        frame + "helper (inlined) util.h:7",
        frame + "load(int)+0x1f (/opt/demo/app) load.cc:42",
        frame + "main+0x0 (/opt/demo/app)",
        line(f"     1.000 (         ): app/10 {wait4}", "..."),
        frame + "main+0x0 (/opt/demo/app)",
        line("     2.000 ( 1.000 ms): kid/11 close(fd: 4)", "= 0"),
        frame + "[0x1a51] (/opt/demo/libbare.so)",
        frame + "[truncated]",
        line("     4.000 ( 3.000 ms): kid/11 close(fd: 5)", "= -1 EBADF (Bad file descriptor)"),
        frame + "[0x1a51] (/opt/demo/libbare.so)",
        frame + "[truncated]",
        "    12.000 (         ): kid/11 +++ killed by SIGSEGV (core dumped) +++",
        line(f"     1.000 (18.604 ms): app/10  ... [continued]: {wait4}", "= 11"),
        "    20.000 (         ): app/10 --- SIGCHLD ---",
        "    20.000 (         ): !!! LOST 12 events !!!",
        line("  1234.568 (         ): app/10 exit_group(error_code: 3)", "= ?"),
        "  1235.000 (         ): app/10 +++ exited with 3 +++",
    ]
    hint, missed = done.stderr.splitlines()
    assert "/opt/demo/libbare.so" in hint and "-g" in hint and "12 lost events" in missed


def test_json_has_one_line_for_each_event(sonde, saved):
    events = parse(show(sonde, saved, "--format", "json"))
    assert [e.get("name", e["type"]) for e in events] == [
        "openat", "close", "close", "exit", "wait4", "signal", "lost", "exit_group", "exit"]
    opened, closed, _, killed, waited, signalled, lost, left, _ = events
    assert opened.items() >= dict(time_ns=500000, duration_ns=42400, pid=10, tid=10, comm="app",
                                  result=-1, errno="ENOENT", truncated=False).items()
    assert opened["args"]["filename"] == "/etc/app.conf"
    assert [(f["symbol"], f["image"], f["offset"], f["line"], f["inlined"])
            for f in opened["stack"] + closed["stack"]] == [
        ("helper", "app", 0x1F, 7, True), ("load(int)", "app", 0x1F, 42, False),
        ("main", "app", 0, 0, False), ("libbare.so+0x1a00", "libbare.so", 0x51, 0, False)]
    assert closed["truncated"] and (closed["result"], closed["errno"]) == (0, None)
    assert (killed["status"], killed["signal"], killed["core_dumped"]) == (139, "SIGSEGV", True)
    assert waited["stack"] and signalled["signal"] == "SIGCHLD" and lost["count"] == 12
    assert (left["result"], left["errno"], left["stack"]) == (None, None, [])


@pytest.mark.parametrize(
    "options, times",
    [
        ("-e close", [2, 4]),
        ("-e !close,exit*", [0.5, 1]),
        ("--failure", [0.5, 4]),
        ("--duration 3", [4, 1]),
        ("--duration 5ms", [1]),
        ("--failure --duration 0.05", [4]),
        ("--path *.conf", [0.5]),
        ("--path /etc --path /etc/*", [0.5]),
        ("--min-stack 2", [0.5]),
        ("--max-events 2", [0.5, 2]),
        ("-D 2", [2, 4, 1234.5678]),
        ("--filter-pids 9,10", [2, 4]),
    ],
)
def test_filters_apply_to_a_saved_trace(sonde, saved, options, times):
    events = parse(show(sonde, saved, "--format", "json", *options.split()))
    assert [call["time_ns"] / 10**6 for call in calls(events)] == times


def test_a_call_that_a_filter_held_back_is_one_line(sonde, saved):
    waited, frame, lost = show(sonde, saved, "--duration", "10").splitlines()
    assert "app/10 wait4(" in waited and "main" in frame and "LOST" in lost


def test_a_stack_cut_by_max_stack_says_so_in_json(sonde, saved):
    opened, *_, waited, _ = calls(parse(show(sonde, saved, "--format=json", "--max-stack=1")))
    assert [f["symbol"] for f in opened["stack"]] == ["helper"] and opened["truncated"]
    assert len(waited["stack"]) == 1 and not waited["truncated"]
    assert "/opt/demo" not in show(sonde, saved, "--max-stack", "0")


def test_the_summary_sums_each_thread(sonde, saved):
    text = show(sonde, saved, "--errno-summary")
    rows = [" ".join(line.split()) for line in text.splitlines() if line and "---" not in line]
    heading = ["syscall calls errors total min avg max stddev", "(msec) " * 4 + "(%)"]
    assert rows == [
        "Summary of events:",
        "missed: 12 lost events (70.6% of all), so these counts are too low;",
        "select fewer calls with -e, or use --engine ptrace, which loses none",
        "app (10), 3 events, 60.0%", *heading,
        "wait4 1 0 18.604 18.604 18.604 18.604 0.00%",
        "openat 1 1 0.042 0.042 0.042 0.042 0.00%", "ENOENT: 1",
        "exit_group 1 0 0.000 0.000 0.000 0.000 0.00%",
        "kid (11), 2 events, 40.0%", *heading,
        "close 2 1 4.000 1.000 2.000 3.000 50.00%", "EBADF: 1",
    ]
    assert show(sonde, saved, "-S") == show(sonde, saved) + show(sonde, saved, "-s")
    assert parse(show(sonde, saved, "-s", "--format", "json"))[-1] == dict(
        type="summary", pid=11, tid=11, comm="kid", name="close", calls=2, errors=1,
        total_ns=4000000, min_ns=1000000, max_ns=3000000, errnos={"EBADF": 1})


def test_reports_sum_calls_by_count_or_by_time(sonde, saved):
    assert sonde.run("export", saved).stdout.splitlines() == [
        "app;exit_group_[k] 1",
        "app;main;load(int);helper;openat_[k] 1",
        "app;main;wait4_[k] 1",
        "kid;[truncated];libbare.so+0x1a00;close_[k] 2",
    ]
    capture = Capture(sonde, saved)
    assert [s.count for s in capture.stacks("--weight", "time")] == [0, 42400, 18604000, 4000000]
    assert [s.frames[-1] for s in capture.stacks("--from", "2ms", "--to", "3ms")] == ["close_[k]"]
    assert capture.report()["rows"][0].items() >= {"symbol": "close", "self": 2}.items()
    assert capture.report("--weight", "time")["rows"][0]["symbol"] == "wait4"
    assert capture.info().items() >= dict(
        event="syscalls", samples=5, complete_stacks=2, truncated_stacks=2, lost=12).items()
    text = sonde.run("report", saved, saved).stdout
    assert "10 system calls" in text and ["40.0%", "40.0%", "4", "close", "[syscall]"] in [
        line.split() for line in text.splitlines()]


def test_traces_and_profiles_are_not_mistaken_for_each_other(sonde, saved, folder):
    profile = Builder().sample("main").save(folder / "profile.data")
    for args, message in [
        (["trace", "-i", profile], "is not a trace"),
        (["report", "--weight", "time", profile], "is not a trace"),
        (["report", profile, saved], "cannot add"),
        (["report", saved, profile], "cannot add"),
        (["trace", "-i", "/etc/passwd"], "sonde trace --save"),
        (["trace", "-i", saved, "-o", saved], "will not overwrite"),
    ]:
        done = sonde.run(*args, status=1)
        assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_a_cut_trace_is_shown_as_far_as_it_goes(sonde, folder):
    made = TraceBuilder()
    made.call("getpid", 1)
    size = made.flush()
    made.call("close", 2)
    (folder / "cut").write_bytes(made.save(folder / "whole").read_bytes()[:size + 9])
    done = sonde.run("trace", "-i", "cut")
    assert "getpid" in done.stdout and "close" not in done.stdout and "cut short" in done.stderr


def test_any_record_is_shown_as_harmless_text(sonde, folder):
    chance = random.Random(3)
    made = TraceBuilder()
    nasty = '\x1b[2J\n"\\\u202e\udcff'
    stack = made.stack([Code(nasty, image=nasty, file=nasty, line=1), Code(None, image=nasty)])

    def number():
        return chance.choice([0, 1, 16, chance.getrandbits(8), chance.getrandbits(64), 2**64 - 2])

    for _ in range(2000):
        data = chance.randbytes(chance.randrange(200))
        copy = struct.pack("<QII", number(), len(data), chance.randrange(5)) + data
        made.event("syscall", chance.random(), comm=nasty, stack=stack, duration_ns=number(),
                   abi=chance.choice([X86_64, 0xC00000B7, 0x40000003, 7]), result=number(),
                   number=chance.randrange(480), state=chance.randrange(4), copies=copy + data,
                   **{f"arg{i}": number() for i in range(6)})
        made.event("signal", 1, comm=nasty, number=number(), siginfo=data)
        made.event("exit", 1, comm=nasty, status=number())
    path = made.save(folder / "nasty.data")
    for layout in ("text", "json"):
        done = sonde.run("trace", "-i", path, "-S", "--errno-summary", "--format", layout)
        text = (done.stdout + done.stderr).encode().decode()
        assert not [c for c in set(text) if c < " " and c != "\n" or c in "\x7f\u202e"]
    assert {event["type"] for event in parse(done.stdout)} == {
        "syscall", "signal", "exit", "summary"}
    assert Capture(sonde, path).info()["samples"] == len(calls(parse(done.stdout)))
