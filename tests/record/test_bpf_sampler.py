"""What only the BPF sampler does: any depth with no stop, many threads, and a lower rate in place
of losses. The tests that all engines share run on it too."""

import os
import signal

import pytest

from support.drivers import scopes
from support.drivers.record import (denying, is_stopped, live, prioritised, under, wait_until,
                                    warning_notes, whole)
from support.harness import UNAVAILABLE, Capture, samples, start, stolen_ns


@pytest.fixture
def bpf(root_sonde):
    root_sonde.need_sampler("bpf")
    return root_sonde


def record_large(sonde, shape, *flags):
    """ptrace is denied, so that no stop can have helped."""
    capture = denying(sonde, "ptrace").record(sonde.compile("record/large_stacks.c"), shape,
                                              flags=flags)
    facts = capture.info()
    assert (facts["engine"], facts["stopped_ns"], facts["replaced"]) == ("bpf", 0, 0)
    return capture


def test_it_is_the_default_for_root_and_an_ordinary_user_hears_nothing_of_it(bpf, user_sonde):
    assert bpf.record("true").info()["engine"] == "bpf"
    capture = denying(user_sonde, "kill:bpf").record("true", output="user.data")
    assert capture.info()["engine"] == "perf" and "BPF" not in capture.recording.stderr
    said = user_sonde.run("record", "--engine", "bpf", "touch", "ran", status=1).stderr
    assert "CAP_BPF" in said and not (bpf.folder / "ran").exists()


def test_perf_events_take_over_where_bpf_is_denied(bpf):
    capture = denying(bpf, "bpf").record(bpf.compile("record/work.c"), "split")
    assert capture.info()["engine"] == "perf" and whole(capture.stacks(), "main", "major") > 100


def test_the_two_capabilities_are_enough(bpf):
    caps = "+bpf,+perfmon"
    capable = under(bpf, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                    f"--inh-caps={caps}", f"--ambient-caps={caps}")
    capable.need_sampler("bpf")
    capture = capable.record(bpf.compile("record/large_stacks.c"), "doze", flags=["--wall"])
    assert capture.info()["engine"] == "bpf" and whole(capture.stacks(), "main", "doze") > 190


def test_a_read_under_a_large_frame_has_its_user_and_kernel_frames(bpf):
    stacks = record_large(bpf, "large_frame").stacks()
    assert whole(stacks, "main", "large_frame", "read_loop", "read_zero_[k]") == samples(
        stacks, "read_zero_[k]") > 0.7 * samples(stacks) > 200


@pytest.mark.parametrize("shape, outer", [("coroutine", "coroutine"), ("switch_stacks", "main"),
                                          ("huge_frames", "main"),
                                          ("swapped_out", "on_shared_stack")])
def test_a_copy_that_stopped_short_of_the_outer_frames_is_extended(bpf, shape, outer):
    stacks = record_large(bpf, shape).stacks()
    assert whole(stacks, outer, "descend", "spin") == whole(stacks, "spin")
    assert whole(stacks, "spin") > 0.6 * samples(stacks, "spin") > 150


def test_stacks_of_megabytes_are_copied_less_often_and_keep_their_share(bpf):
    capture = record_large(bpf, "megabytes")
    stacks, facts = [s for s in capture.stacks() if s.holds("spin")], capture.info()
    assert whole(stacks, "main") == samples(stacks)
    deep = [stack for stack in stacks if stack.frames.count("descend") == 2501]
    assert samples(deep) / samples(stacks) == pytest.approx(0.5, abs=0.08)
    assert 0.7 * samples(deep) < facts["thinned"] < samples(deep) + 60 and facts["lost"] == 0
    assert any("copied fewer" in note for note in warning_notes(capture))


def test_a_wait_has_a_stack_of_any_depth(bpf):
    stacks = [s for s in record_large(bpf, "doze", "--wall").stacks("--off-cpu") if s.holds("doze")]
    assert whole(stacks, "main", "doze", "hrtimer_nanosleep_[k]") > 0.95 * samples(stacks) > 180
    assert all(stack.frames.count("descend") == 301 for stack in stacks)


@pytest.mark.parametrize("flags", [(), ("--wall",)], ids=["cpu", "wall"])
def test_ten_thousand_threads_take_a_few_descriptors(bpf, flags):
    limit = 100 + 3 * os.cpu_count()
    with start([bpf.compile("record/wakers.c"), "idle", 10000], stdin=-1) as target:
        if not target.stdout.readline() and target.wait() == UNAVAILABLE:
            pytest.skip("cannot start 10,000 threads here")
        with scopes.measuring(under(bpf, "prlimit", f"--nofile={limit}"), "record", *flags, "-p",
                              target.pid):
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n"
    capture = Capture(bpf, bpf.folder / "sonde.data")
    facts, stacks = capture.info(), capture.stacks()
    assert (facts["engine"], facts["lost"]) == ("bpf", 0)
    assert whole(stacks, "main", "work_among_idle_threads") > 250
    if flags:
        assert whole(stacks, "idle") == pytest.approx(10000 * facts["duration_ns"] * 999e-9,
                                                      rel=0.02)


def test_an_attach_to_whole_cpus_holds_nothing_of_other_processes(bpf):
    other = bpf.compile("three_to_one.c", output="stranger")
    before_ns = stolen_ns()
    with scopes.target(bpf, bpf.compile("record/wakers.c"), "idle", 600) as process:
        with scopes.measuring(bpf, "record", "-p", process.pid):
            with start([other, 400]) as stranger:
                print(file=process.stdin, flush=True)
                assert process.stdout.readline() == "ready\n"
                stranger.wait(60)
    capture = Capture(bpf, bpf.folder / "sonde.data")
    facts = capture.info()
    assert {stack.comm for stack in capture.stacks()} == {"wakers"} and facts["processes"] == 1
    assert facts["cpu_ns"] == pytest.approx(300e6, abs=30e6 + stolen_ns() - before_ns)
    assert facts["weight"] + facts["unseen_ns"] == pytest.approx(facts["cpu_ns"], rel=0.25)
    assert any("whole CPUs" in note for note in facts["notes"])
    assert not any("stranger" in image["path"] for image in facts["images"])


def test_an_attach_to_a_few_threads_counts_events_exactly(bpf):
    with scopes.target(bpf, bpf.compile("record/large_stacks.c"), "faults") as process:
        with scopes.measuring(bpf, "record", "-e", "page-faults", "-c", 100, "-p", process.pid):
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "ready\n"
    capture = Capture(bpf, bpf.folder / "sonde.data")
    assert samples(capture.stacks()) == pytest.approx(3000, abs=os.cpu_count() + 1)
    assert not warning_notes(capture) or os.cpu_count() > 512


def test_rare_events_on_a_deep_stack_are_all_kept(bpf):
    capture = record_large(bpf, "doze", "-e", "context-switches", "-c", 1)
    assert whole(capture.stacks(), "main", "doze") >= 20 and capture.info()["thinned"] == 0


def test_long_waits_keep_their_stacks_where_short_ones_are_too_many_to_copy(bpf):
    stacks = record_large(prioritised(bpf), "restless", "--min-wait", "50ms").stacks("--off-cpu")
    assert whole(stacks, "main", "long_doze") > 0.7 * samples(stacks) > 400


def test_each_event_keeps_its_own_samples_in_children_too(bpf):
    script = f"echo | {bpf.compile('scopes/crowd.c')} faults"
    capture = bpf.record("sh", "-c", script, flags=["-e", "cpu-clock,page-faults/period=1/"])
    faults = capture.report("-e", "page-faults", "--by", "comm")["rows"][0]
    assert faults["process"] == "crowd" and capture.info()["engine"] == "bpf"
    assert scopes.PAGES <= samples(capture.stacks("-e", "page-faults")) < 1.2 * scopes.PAGES
    assert samples(capture.stacks()) < scopes.PAGES / 4


def test_a_recorder_that_falls_behind_lowers_the_rate_and_loses_nothing(bpf):
    """While sonde is stopped, the samples are several times what the ring holds."""
    with scopes.target(bpf, bpf.compile("record/large_stacks.c"), "phases") as process:
        with scopes.measuring(bpf, "record", "-F", 2000, "-p", process.pid) as recorder:
            os.kill(recorder.pid, signal.SIGSTOP)
            wait_until(lambda: is_stopped(recorder.pid))
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "ready\n"
            os.kill(recorder.pid, signal.SIGCONT)
    capture = Capture(bpf, bpf.folder / "sonde.data")
    facts, stacks = capture.info(), capture.stacks()
    if os.cpu_count() <= 16:  # a larger machine has a larger ring
        assert facts["thinned"] > facts["samples"] / 2
        assert any("could not keep up" in note for note in warning_notes(capture))
    assert facts["lost"] == 0 and facts["weight"] == pytest.approx(facts["cpu_ns"], rel=0.15)
    assert whole(stacks, "main", "major") / samples(stacks) == pytest.approx(0.75, abs=0.15)


def test_samples_beyond_the_lowest_rate_are_counted_as_lost(bpf):
    program = bpf.compile("record/large_stacks.c")
    with live(bpf, program, "faults", flags=["-e", "page-faults", "-c", 1]) as recording:
        with recording.sonde_stopped():
            recording.tell()
        facts = recording.finish().info()
    assert facts["samples"] + facts["lost"] == pytest.approx(300_000, rel=0.02)
    assert facts["lost"] > 0 or os.cpu_count() > 16


def test_millions_of_new_stacks_are_all_kept_and_summarised_without_a_table(bpf):
    capture = bpf.record(bpf.compile("record/large_stacks.c"), "wander", flags=["-F", 4000])
    facts, said = capture.info(), capture.recording.stderr
    assert facts["lost"] == 0 and facts["complete_stacks"] > 0.99 * facts["samples"] > 3000
    assert f"{facts['samples']:,} samples" in said and "see more with" in said
    assert "Self" not in said or facts["thinned"]
