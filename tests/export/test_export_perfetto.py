"""`sonde export --format perfetto`."""

import collections
import platform

import pytest

from support.capture_format import BRANCHES, Builder, ExactBuilder
from support.drivers.exact import follow
from support.harness import need, optional_check, run
from support.readers.perfetto import export
from support.synthetic import exact_captures
from support.synthetic.exact_captures import CALL_PUTS, LOOP, MAIN, PUTS
from support.synthetic.hostile_names import HOSTILE_NAMES, hostile_capture
from support.synthetic.timeline_captures import (MS, add_sample, random_capture, trace_capture,
                                                 wall_capture)
from support.targets.three_to_one import (assert_three_to_one, count_three_to_one,
                                          sample_three_to_one)


@pytest.mark.parametrize("measure", [sample_three_to_one, count_three_to_one])
def test_slices_have_the_known_three_quarters(sonde, measure):
    _, capture = measure(sonde)
    trace = export(sonde, capture.path)
    assert_three_to_one(trace.total("heavy"), trace.total("light"), capture)
    with optional_check(), open(sonde.folder / "out.pftrace") as file:
        need("protoc")
        assert '2: "heavy"' in run(["protoc", "--decode_raw"], stdin=file).stdout


def test_samples_join_into_slices_across_jitter_but_not_across_absence(sonde, folder):
    trace = export(sonde, wall_capture(folder / "made.data"))
    assert [(path, start / MS, end / MS) for path, start, end in trace.threads[10].outline()] == [
        ("main", 10, 17), ("main;parse", 10, 12), ("main;parse;peek", 10, 12),
        ("main;read", 12, 17), ("main;read;[waiting]", 12, 17), ("[truncated]", 29, 30),
        ("[truncated];jitted", 29, 30), ("[truncated];jitted;fault", 29, 30)]
    assert "1 truncated stack" in trace.about.details["capture"]


@pytest.mark.parametrize("seed", range(3))
def test_slices_last_as_long_as_their_samples_weigh(sonde, folder, seed):
    path, expected = random_capture(folder / "made.data", seed)
    found = collections.Counter()
    for tid, track in export(sonde, path).threads.items():
        for event in track.events:
            found[tid, ";".join(event.path)] += event.own
    assert +found == expected


def test_events_that_take_no_time_are_instants(sonde, folder):
    made = Builder(event="page-faults", unit="faults").sample("main;touch", 2, weight=7)
    events = export(sonde, made.save(folder / "made.data")).events
    assert [(event.name, event.start, event.end) for event in events] == [
        ("touch", 0, None), ("touch", MS, None)]
    assert events[1].details == {"weight": 7, "stack": ["main", "touch"]}


def test_too_many_slices_become_instants(sonde, folder):
    made, deep = Builder(), [f"f{depth}" for depth in range(5000)]
    stack = made.stack(deep)
    for number in range(1001):
        made.write("sample", time_ns=9 * MS * number, task=made.task(), event=1, stack=stack,
                   weight=MS)
    add_sample(made, "idle", 10000, weight=3 * MS, repeats=2, waiting=1)
    trace = export(sonde, made.save(folder / "made.data"))
    assert len(trace.events) == 1004 and trace.events[0].details["stack"] == deep
    assert trace.threads[10].outline()[-3:] == [
        ("[waiting]", ms * MS, None) for ms in (9998, 9999, 10000)]
    assert "--from" in trace.about.details["export"]


def test_slices_stop_at_the_depth_that_perfetto_takes(sonde, folder):
    trace = export(sonde, Builder().sample(["f"] * 600).save(folder / "made.data"))
    assert len(trace.events) == 500 and trace.events[-1].own == MS
    assert "deeper than 500" in trace.about.details["export"]


def test_system_calls_have_arguments_results_and_stacks(sonde, folder):
    opened, exited = export(sonde, trace_capture(folder / "made.data")).events
    assert (opened.name, opened.start, opened.end) == ("openat", 500000, 750000)
    assert r'filename: "/etc/\xff</script>"' in opened.details["arguments"]
    assert opened.details["result"].startswith("-1 ENOENT")
    assert opened.details["stack"] == ["main", "load", "openat"]
    assert (exited.name, exited.details) == (
        "exit_group", {"arguments": "error_code: 3", "result": "?"})


def test_calling_contexts_take_a_nanosecond_an_instruction(sonde, folder):
    trace = export(sonde, exact_captures.calls().save(folder / "made.data"))
    assert trace.threads[10].outline() == [
        ("main", 0, 20), ("main;fib", 6, 15), ("main;puts", 15, 18), ("main;puts@plt", 18, 20)]
    assert [event.details["calls"] for event in trace.threads[10].events] == [0, 5, 2, 2]
    assert (trace.threads[11].name, trace.threads[11].outline()) == ("worker", [("spin", 0, 980)])
    assert "no times" in trace.about.details["export"]


def test_names_stay_text(sonde, folder):
    trace = export(sonde, hostile_capture(folder / "made.data"))
    for number, name in enumerate(HOSTILE_NAMES):
        name = name.replace("\udcff", r"\xff").replace("\n", r"\x0a").replace("\x1b", r"\x1b")
        track = trace.threads[11 + number]
        assert (track.name, track.events[1].path) == (name, ("main", name))


def test_an_empty_capture_says_so(sonde, folder):
    trace = export(sonde, Builder().save(folder / "made.data"))
    assert not trace.events and "0 samples" in trace.about.details["capture"]


def test_branches_give_the_calls_in_their_order(sonde):
    _, capture = count_three_to_one(sonde, "branches")
    trace = export(sonde, capture.path)
    called = [event for event in trace.events if event.name in ("heavy", "light")]
    assert [event.path[-2:] for event in called] == [("main", "heavy"), ("main", "light")] * 10
    assert called[0].path[0] == "_start"
    assert trace.total("heavy") / trace.total("light") == pytest.approx(3, abs=0.001)


def test_branches_are_filtered_and_captures_follow_one_another(sonde, folder):
    path = exact_captures.branches().save(folder / "made.data")
    calls = [(3, 8), (10, 15), (17, 22), (24, 29)]
    track = export(sonde, path).threads[10]
    assert track.outline() == [("main", 0, 31), *(("main;puts", *call) for call in calls)]
    assert track.name == "renamed"
    twice = [("puts", start + shift, end + shift) for shift in (0, 31) for start, end in calls]
    for choice in (("--function", "puts"), ("--image", "libc*")):
        assert export(sonde, path, path, *choice).threads[10].outline() == twice


def test_a_gap_ends_all_calls_and_is_marked(sonde, folder):
    made = ExactBuilder(BRANCHES)
    start, back = made.run(MAIN, CALL_PUTS, "call", 3), made.run(LOOP, LOOP, None)
    inside = made.run(PUTS, PUTS._replace(offset=6), "return", 5)
    made.branches([start, inside], fresh=True).branches([inside, back], fresh=True, skipped=70)
    track = export(sonde, made.save(folder / "made.data")).threads[10]
    assert track.outline() == [
        ("main", 0, 8), ("main;puts", 3, 8), ("[gap]", 8, None), ("[truncated]", 8, 14),
        ("[truncated];puts", 8, 13), ("[truncated];main", 13, 14)]
    assert track.events[2].details == {"branches": 70}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is for x86-64")
@pytest.mark.parametrize("quirk, callers", [
    ("counts", {"counts": 107, "tail_caller": 0}),  # a tail call replaces its caller
    ("signals", {"on_signal": 4}),
    ("jumps", {"jumps": 6}),  # each after a longjmp, and half of those out of a handler
])
def test_calls_stay_nested_however_control_flows(sonde, quirk, callers):
    capture = follow(sonde, "branches", sonde.compile("exact/quirks.c", "-static"), quirk)
    trace, own = export(sonde, capture.path), collections.Counter()
    for event in trace.events:
        own[event.name] += event.own
    reported = collections.Counter()
    for row in capture.report("--by", "function")["rows"]:
        reported[row["symbol"]] += row["self"]
    assert +own == +reported
    assert {event.path[0] for event in trace.events} == {"_start"}
    leaves = [event.path for event in trace.events if event.name == "leaf"]
    assert collections.Counter(path[-2] for path in leaves) == +collections.Counter(callers)
    assert all(len(set(path)) == len(path) for path in leaves)


@pytest.mark.parametrize("seed", range(1, 4))
def test_any_branches_give_nested_slices_that_cover_them(sonde, folder, seed):
    made, _ = exact_captures.random_trace(seed)
    path = made.save(folder / "made.data")
    assert f"{export(sonde, path).total('main'):,} instructions" in sonde.run("info", path).stdout


def test_branches_from_a_pipe_are_refused_and_nothing_is_written(sonde, folder):
    data = exact_captures.branches().save(folder / "made.data").read_bytes()
    done = sonde.run("export", "-o", "out.pftrace", "-", input=data, text=False, status=1)
    assert b"save it in a file" in done.stderr and not (folder / "out.pftrace").exists()
