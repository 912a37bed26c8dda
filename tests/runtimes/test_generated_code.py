"""Names for generated code that no runtime claims, from jitdump files and perf maps."""

import os
import subprocess
from collections import Counter, defaultdict

import pytest

from support.drivers.exact import calls_of, follow
from support.harness import NOBODY, PROGRAMS, TIMEOUT_S, Capture, need, run, samples, start

UNNAMED = "[unnamed region 1]"
# The right name for the code that each function of jit.c calls.
NAMES = {"in_early": "early", "in_unnamed": UNNAMED, "in_first": "first", "in_second": "second",
         "in_twin": "twin", "in_moved": "twin", "in_child": "early",
         "in_other_region": "[unnamed region 2]"}


@pytest.fixture
def jit(sonde):
    yield sonde.compile("runtimes/jit.c")
    if (litter := sonde.folder / "litter").is_symlink():
        litter.readlink().unlink()


def named_shares(stacks):
    """For each caller, the share that has the right name. It fails if any has a wrong one."""
    names = defaultdict(Counter)
    for stack in stacks:
        if "spin" in stack.frames and not stack.truncated:
            at = stack.frames.index("spin")
            names[stack.frames[at - 2]][stack.frames[at - 1]] += stack.count
    for caller, counts in names.items():
        assert set(counts) <= {NAMES[caller], UNNAMED}, caller
    return {caller: counts[NAMES[caller]] / counts.total() for caller, counts in names.items()}


def all_but(*callers):
    return {caller: 1 for caller in NAMES if caller not in callers}


def test_a_jitdump_file_names_code_by_time_and_gives_lines(sampler, jit):
    capture = sampler.record(jit, "dump", "once")
    assert named_shares(capture.stacks()) == all_but()
    [(file, line)] = {(row["file"], row["line"])
                      for row in capture.report("--by", "line", "--all")["rows"]
                      if row["symbol"] in ("early", "first", "second", "twin")}
    assert (file, line) == ("toy.src", 2)


def test_a_jitdump_file_may_come_at_exit_and_use_the_cpus_counter(sonde, jit):
    shares = named_shares(sonde.record(jit, "counter", "exit", flags=["-F", 999]).stacks())
    # The second code and its twin have the same bytes, so samples near the change share a frame.
    assert min(shares["in_early"], shares["in_first"], shares["in_moved"]) > 0.9
    assert shares["in_second"] + shares["in_twin"] > 1.2


def test_a_perf_map_names_no_code_that_ran_before_its_line(sampler, jit):
    shares = named_shares(sampler.record(jit, "map", "once").stacks())
    # What ran between two of sonde's reads is lost, which on a busy machine may be much.
    assert shares.keys() == NAMES.keys() and sum(shares.values()) > 0.7 * len(NAMES)


def test_a_late_line_names_the_earlier_samples_of_code_that_stayed(sonde, jit):
    shares = named_shares(sonde.record(jit, "map", "halfway", flags=["-F", 999]).stacks())
    assert max(shares["in_early"], shares["in_first"], shares["in_moved"]) > 0.7


def test_a_perf_map_written_at_exit_names_nothing(sonde, jit):
    shares = named_shares(sonde.record(jit, "map", "exit", flags=["-F", 999]).stacks())
    assert {caller for caller, share in shares.items() if share} == {
        "in_unnamed", "in_other_region"}


def test_a_jitdump_file_is_found_on_attaching_to_a_container_with_its_own_clock(root_sonde, jit):
    unshare = ["unshare", "--mount", "--pid", "--fork", "--time", "--monotonic", "5000"]
    if run([*unshare, "true"], status=None).returncode:
        pytest.skip("cannot make the namespaces")
    root_sonde.need_perf_events()
    script = 'mkdir own; mount -t tmpfs none own; cd own; exec "$0" dump once wait'
    with start([*unshare, "sh", "-c", script, jit], cwd=root_sonde.folder,
               stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with root_sonde.start("record", "-F", 999, "-o", "test.data", "-p", target.pid) as sonde:
            sonde.stderr.readline()
            target.communicate("\n", TIMEOUT_S)
            assert sonde.wait(TIMEOUT_S) == 0
    stacks = Capture(root_sonde, root_sonde.folder / "test.data").stacks()
    assert named_shares(stacks) == all_but()


def test_a_trace_has_the_names_as_it_prints_each_call(tracer, jit):
    calls = tracer.events("--stacks", "-e", "getppid", jit, "dump", "once", "brief")
    stacks = [[frame["symbol"] for frame in call["stack"]] for call in calls if "stack" in call]
    names = {stack[stack.index("spin") + 2]: stack[stack.index("spin") + 1] for stack in stacks}
    assert names == NAMES


def test_exact_counts_have_the_names(sonde, jit):
    sonde.need_facility("ptrace")
    calls = calls_of(follow(sonde, "calls", jit, "dump", "once", "brief"))
    assert (calls["early"], calls["twin"]) == (2, 1)


def test_another_users_jitdump_file_is_not_trusted(root_sonde, jit):
    script = f': >jit-$$.dump; chown {NOBODY} jit-$$.dump; exec "$0" dump once'
    capture = root_sonde.record("sh", "-c", script, jit)
    stacks = capture.stacks()
    assert samples(stacks, "in_first", UNNAMED) == samples(stacks, "in_first", "spin") > 0
    assert any("belongs to another user" in note for note in capture.info()["notes"])


def test_llvm_names_its_functions_and_lines(sonde):
    need("clang", "lli")
    run(["clang", "-O1", "-g", "-S", "-emit-llvm", "-o", sonde.folder / "hot.ll",
         PROGRAMS / "runtimes/for_lli.c"])
    capture = sonde.record("lli", "--jit-kind=mcjit", "hot.ll", flags=["-F", 999],
                           env=os.environ | {"JITDUMPDIR": str(sonde.folder)})
    if not list(sonde.folder.glob(".debug/jit/*/jit-*.dump")):
        pytest.skip("this LLVM was built without jitdump files")
    stacks = capture.stacks()
    assert samples(stacks, "main", "outer", "hot") == samples(stacks, "hot") > 20
    rows = [row for row in capture.report("--by", "line")["rows"] if row["symbol"] == "hot"]
    assert rows[0]["file"].endswith("for_lli.c") and rows[0]["line"] in (6, 7)
