"""Sampling on each engine: without perf events, at any depth, and where threads wait."""

import pytest

from harness import samples
from recording import denying, under, whole


@pytest.fixture(params=["perf", "ptrace"])
def record(request, user_sonde):
    def run(source, mode, *flags, sonde=user_sonde):
        program = sonde.compile(f"record/{source}.c")
        return sonde.record(program, mode, flags=["--engine", request.param, *flags])

    return run


def test_the_timer_takes_over_where_perf_events_are_denied(user_sonde):
    locked = denying(user_sonde, "perf_event_open,bpf,process_vm_readv")
    capture = locked.record(user_sonde.compile("record/work.c"), "split")
    assert capture.recording.stderr.count("using the ptrace timer: perf events are denied") == 1
    assert capture.info()["engine"] == "ptrace"
    stacks = capture.stacks()
    assert whole(stacks, "main", "split", "major") / samples(stacks, "split") == pytest.approx(
        0.75, abs=0.03)


def test_without_ptrace_either_the_command_is_not_run(user_sonde):
    locked = denying(user_sonde, "perf_event_open,bpf,ptrace")
    said = locked.run("record", "touch", "ran", status=1).stderr
    assert said.count("\n") == 1 and "perf events are denied" in said and "ptrace is denied" in said
    assert not list(user_sonde.folder.glob("*ran")) + list(user_sonde.folder.glob("*sonde*"))


def test_without_ptrace_deep_stacks_are_marked_and_explained(user_sonde):
    capture = denying(user_sonde, "ptrace").record(user_sonde.compile("record/depths.c"), "turns")
    assert "cut for want of ptrace" in capture.recording.stderr
    deep = [stack for stack in capture.stacks() if stack.holds("left_spin")]
    assert samples(deep) > 100 and all(stack.truncated for stack in deep)


def test_callers_that_take_turns_are_never_confused(record):
    stacks = record("depths", "turns").stacks()
    for side, other in ("left", "right"), ("right", "left"):
        assert whole(stacks, "main", side, "descend", f"{side}_spin") > 100
        assert not samples(stacks, other, f"{side}_spin")
    assert all(s.frames.count("descend") == 2000 for s in stacks
               if s.holds("left_spin") and not s.truncated)
    assert whole(stacks) > 0.97 * samples(stacks)
    # Replacing the deep samples must not change their share.
    assert samples(stacks, "shallow_spin") / samples(stacks) == pytest.approx(0.5, abs=0.1)


def test_a_stack_of_66000_frames_is_whole(record):
    stacks = [s for s in record("depths", "abyss").stacks() if s.holds("bottom_spin")]
    assert whole(stacks, "main", "abyss") > 0.8 * samples(stacks) > 100
    assert all(s.truncated or s.frames.count("descend") == 66000 for s in stacks)


def test_short_threads_with_untouched_pages_are_whole(record):
    stacks = record("depths", "sparse").stacks()
    assert whole(stacks, "start_thread", "left_spin") > 0.9 * samples(stacks, "left_spin") > 200


def test_short_bursts_are_not_billed_to_the_wait_between_them(record):
    stacks = record("depths", "bursts").stacks()
    assert samples(stacks, "left_spin") > 0.9 * samples(stacks) > 200


def test_wall_time_is_split_between_working_sleeping_and_blocking(record):
    stacks = record("depths", "phases", "--wall").stacks()
    counts = [whole(stacks, "main", "phases", name) for name in ("work", "doze", "block")]
    assert [count / sum(counts) for count in counts] == pytest.approx([1/6, 2/6, 3/6], abs=0.03)


def test_a_thousand_threads_need_few_descriptors(record, user_sonde):
    limited = under(user_sonde, "prlimit", "--nofile=256")
    capture = record("depths", "crowd", "--wall", sonde=limited)
    stacks = capture.stacks()
    assert whole(stacks, "bottom_spin") > 150 and whole(stacks, "idle_thread") > 50_000
    assert capture.info()["lost"] == 0
