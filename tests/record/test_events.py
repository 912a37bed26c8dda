"""Choosing events, sampling several, reading them back, and `sonde events`."""

import json

import pytest

from support.capture_format import Builder
from support.drivers.record import denying, under, whole
from support.drivers.scopes import PAGES, hybrid, two_cpus
from support.harness import Capture, Sonde, open_folder, samples


@pytest.fixture(scope="module")
def crowd(binary):
    with open_folder() as folder:
        yield Sonde(binary, folder).compile("scopes/crowd.c")


def record(sonde, crowd, *flags):
    return sonde.record(crowd, "faults", flags=flags, input="\n")


def listed(sonde, *words):
    events = json.loads(sonde.run("events", "--format", "json", *words).stdout)["events"]
    return {event["name"]: event for event in events}


def test_a_period_takes_every_nth_event(each_sonde, crowd):
    capture = record(each_sonde, crowd, "-e", "page-faults", "-c", "200")
    assert whole(capture.stacks(), "main", "faults", "touch") == pytest.approx(PAGES / 200, abs=2)
    info = capture.info()
    assert (info["event"], info["period"], info["frequency_hz"]) == ("page-faults", 200, 0)
    assert (info["weight"], info["hardware"]) == (200 * info["samples"], False)


def test_several_events_share_a_capture(sonde, crowd):
    flags = ("-e", "faults/period=400/,cpu-clock", "-e", "minor-faults/period=200/u")
    capture = record(sonde, crowd, *flags)
    names = ["faults/period=400/", "cpu-clock", "minor-faults/period=200/u"]
    assert [event["event"] for event in capture.info()["events"]] == names
    assert samples(capture.stacks(), "touch") == pytest.approx(16, abs=2)
    assert samples(capture.stacks("-e", "minor-faults"), "touch") == pytest.approx(32, abs=2)
    assert capture.report("-e", "cpu-clock")["unit"] == "nanoseconds"
    assert "-e chooses cpu-clock" in capture.recording.stderr


def test_user_and_kernel_time_can_be_taken_apart(root_sonde):
    work = root_sonde.compile("record/work.c")
    capture = root_sonde.record(work, "half_in_kernel", flags=["-e", "cpu-clock:u,cpu-clock:k"])
    user, kernel = capture.stacks(), capture.stacks("-e", "cpu-clock:k")
    assert not any(stack.frames[-1].endswith("_[k]") for stack in user)
    assert all(stack.frames[-1].endswith("_[k]") for stack in kernel)
    assert samples(user, "minor") > 70 and samples(kernel, "read_zeroes") > 70
    assert capture.info()["unseen_cause"] == "in the kernel, left out by :u"
    assert capture.report("-e", "cpu-clock:k")["unseen_cause"] == "in user space, left out by :k"


def test_only_cycles_fall_back_to_the_timer(sonde):
    sonde.need_perf_events()
    if not sonde.lacks("cycles"):
        pytest.skip("this machine has hardware counters")
    capture = sonde.record("true", flags=["-e", "cycles:u", "-c", "50000"])
    info = capture.info()
    assert (info["event"], info["hardware"], info["frequency_hz"]) == ("cpu-clock:u", False, 999)
    assert capture.recording.stderr.count("using the cpu-clock timer") == 1
    for event in "instructions", "LLC-load-misses", "r11":
        stderr = sonde.run("record", "-e", event, "touch", "ran", status=1).stderr
        assert f"{event} needs hardware counters" in stderr
    assert not (sonde.folder / "ran").exists()


def test_the_ptrace_timer_stands_in_for_no_other_event(sonde):
    locked = denying(sonde, "perf_event_open")
    assert "seccomp" in locked.run("record", "-e", "faults", "true", status=1).stderr
    assert locked.record("true", flags=["-e", "cycles"]).info()["engine"] == "ptrace"


@pytest.mark.parametrize("event", ["cs", "cpu-clock:k", "faults:uk"])
def test_what_takes_the_kernel_is_refused_without_it(user_sonde, event):
    user_sonde.need_perf_events()
    if not user_sonde.lacks("kernel-samples"):
        pytest.skip("ordinary users may see the kernel here")
    stderr = user_sonde.run("record", "-e", event, "true", status=1).stderr
    assert f"{event} needs access to the kernel: kernel.perf_event_paranoid is" in stderr


def test_an_event_that_delivers_nothing_is_said_to(sonde):
    capture = sonde.record("true", flags=["-e", "emulation-faults,faults", "-c", "1000000"])
    never, seldom = capture.info()["notes"]
    assert never == "emulation-faults delivered no samples: it never happened"
    assert seldom.startswith("faults delivered no samples, with a count of")


@pytest.mark.parametrize("flags, message", [
    (["-e", "page-fault"], "did you mean page-faults?"),
    (["-e", "faults,"], "bad event ''"),
    (["-e", "faults:x"], "the modifiers are u, k and p"),
    (["-e", "nowhere/event=1/"], "no PMU named 'nowhere'"),
    (["-e", "cs:u"], "only in the kernel"),
    (["-c", "0"], "-c"),
    (["-c", "5", "-F", "5"], "cannot be combined"),
    (["--wall", "-e", "faults"], "--wall samples by the timer alone"),
    (["--engine", "ptrace", "-e", "faults"], "only a timer"),
])
def test_bad_usage_gets_one_line(sonde, flags, message):
    (line,) = sonde.run("record", *flags, "true", status=2).stderr.splitlines()
    assert message in line


def test_a_hybrid_cpu_is_sampled_on_both_kinds_of_core(root_sonde, crowd):
    cpus = two_cpus()
    script = "; ".join(f"echo | taskset -c {cpu} {crowd} faults" for cpu in cpus)
    flags = ["-e", "touches,cpu_atom/event=2/", "-c", "400"]
    capture = hybrid(root_sonde).record("sh", "-c", script, flags=flags)
    for event, expected in ("touches", cpus), ("cpu_atom/event=2/", cpus[1:]):
        report = capture.report("-e", event, "--by", "cpu", "--function", "touch")
        counts = {row["cpu"]: row["self"] for row in report["rows"]}
        assert counts == dict.fromkeys(expected, pytest.approx(16, abs=1))
    assert report["unseen_cause"] == "on cores that lack this event"


def test_libpfm_is_loaded_only_for_its_own_names(sonde):
    def loads(event):
        tracing = under(sonde, "env", "LD_DEBUG=files")
        return "libpfm" in tracing.run("stat", "-e", event, "true", status=None).stderr

    assert not loads("cycles,faults") and loads("INST_RETIRED")


def test_the_list_marks_what_works(each_sonde):
    each_sonde.need_perf_events()
    events = listed(each_sonde)
    assert events["cpu-clock"]["samples"] and events["cpu-clock"]["fired"]
    assert {"cycles", "L1-dcache-load-misses"} < set(events)
    for name in "cycles", "context-switches", "page-faults":
        works = each_sonde.run("record", "-e", name, "true", status=None)
        fell_back = "cpu-clock timer" in works.stderr
        assert events[name]["samples"] == (works.returncode == 0 and not fell_back)
        assert events[name]["samples"] == (events[name]["reason"] is None)
    assert set(listed(each_sonde, "-w")) == {name for name in events if events[name]["counts"]}


def test_the_list_takes_a_pattern(sonde):
    assert set(listed(sonde, "m??or-faults")) == {"minor-faults", "major-faults"}
    # A word matches names too, and some CPUs have events for software prefetches.
    assert {event["kind"] for name, event in listed(sonde, "software").items()
            if "software" not in name.lower()} == {"software"}
    assert "no event matches" in sonde.run("events", "no such", status=1).stderr
    locked = denying(sonde, "perf_event_open").run("events", "task-clock")
    assert locked.stdout.splitlines()[1].split()[0] == "no" and "seccomp" in locked.stderr


def add(made, frames, count, **fields):
    task = made.once("task", pid=10, tid=10, comm="app", process_comm="app")
    fields = {"event": 1, "weight": count * 10**6} | fields
    made.write("sample", task=task, stack=made.stack(frames), repeats=count - 1, **fields)


@pytest.fixture
def two_events(sonde):
    made = Builder()
    second = made.write("event", name="faults:u", unit="faults", period=10)
    add(made, "main;allocate", 5, event=second, weight=50)
    add(made, "main;compute", 3)
    made.write("tally", event=second, unseen_ns=250, unseen_cause="multiplexed")
    return Capture(sonde, made.save(sonde.folder / "two.data", cpu_ns=1000))


def test_the_first_event_is_read_unless_another_is_chosen(sonde, two_events):
    path = two_events.path
    assert "-e chooses faults:u (5 samples)" in sonde.run("report", path).stdout
    exported = sonde.run("export", path)
    assert exported.stdout == "app;main;compute 3\n" and "faults:u" in exported.stderr
    assert sonde.run("export", "-e", "faults", path, path).stdout == "app;main;allocate 10\n"
    assert (two_events.info()["samples"], two_events.info()["complete_stacks"]) == (3, 3)
    text = sonde.run("info", "--event", "faults:u", path).stdout
    assert "5 samples of faults:u, one for each 10," in text
    assert "25.0% of CPU time unseen (multiplexed)" in text
    stderr = sonde.run("report", "-e", "fault", path, status=1).stderr
    assert "no event named fault, only cpu-clock, faults:u" in stderr


def test_waiting_is_shown_with_running_or_alone(sonde, two_events):
    made = Builder("wall-clock")
    add(made, "main;serve", 1)
    add(made, "main;serve;read", 3, waiting=1)
    capture = Capture(sonde, made.save(sonde.folder / "wall.data"))
    text = sonde.run("report", capture.path).stdout
    assert "25.0% running (1.0 ms), 75.0% waiting (3.0 ms)" in text
    rows = [line.split()[:4] for line in text.splitlines()]
    assert ["Self", "Total", "Waiting", "Function"] in rows
    assert ["25.0%", "100.0%", "75.0%", "serve"] in rows
    (serve,) = [row for row in capture.report()["rows"] if row["symbol"] == "serve"]
    assert (serve["total"], serve["waiting"], serve["self_waiting"]) == (4, 3, 0)
    assert samples(capture.stacks()) == 4
    assert capture.stacks("--on-cpu") == capture.stacks("--state", "running")
    assert [samples(capture.stacks(flag)) for flag in ("--on-cpu", "--off-cpu")] == [1, 3]
    assert "waiting" not in two_events.report()["rows"][0]
    assert "--wall" in sonde.run("report", "--off-cpu", two_events.path, status=1).stderr


def test_idle_time_is_in_the_header_and_in_no_row(sonde):
    made = Builder().sample("main", count=3)
    path = made.save(sonde.folder / "all.data", cpu_ns=3 * 10**6, idle_ns=6 * 10**6, own_ns=10**6)
    for command in "report", "info":
        assert "30.0% busy (3.0 ms); set apart: 60.0% idle" in sonde.run(command, path).stdout
    assert [row["self_percent"] for row in Capture(sonde, path).report()["rows"]] == [100]
