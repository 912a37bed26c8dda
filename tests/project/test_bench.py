"""The benchmark's measuring code, on which every published figure depends."""

import pytest

from bench.runner import Failure, Runner, Workload
from bench.suites.record import Stacks, perf_stacks
from bench.table import Limit, Table

FILL_64_MIB = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1", "status=none"]
PASS_THROUGH = ["sh", "-c", '"$@"; :', "tool"]


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path, tmp_path, rounds=2, chosen=[])


def test_a_tool_is_not_charged_for_its_target(runner):
    run = runner.run(Workload("fill", "cpu", FILL_64_MIB), PASS_THROUGH)
    assert run.tool.peak_bytes < 16 << 20 and run.target.peak_bytes > 64 << 20


def test_a_tool_is_charged_for_its_own_helpers(runner):
    tool = ["sh", "-c", f'"$@"; {" ".join(FILL_64_MIB)}; :', "tool"]
    run = runner.run(Workload("idle", "cpu", ["true"]), tool)
    assert run.tool.peak_bytes > 64 << 20 and run.target.peak_bytes < 16 << 20


@pytest.mark.parametrize("script", ['"$@"; exit 3', "exit 0", '"$@"; echo more'])
def test_a_tool_that_fails_or_disturbs_its_target_gives_no_figure(runner, script):
    workload = Workload("false", "cpu", ["false"], exit=1)
    runner.run(workload)
    with pytest.raises(Failure):
        runner.run(workload, ["sh", "-c", script, "tool"])


def test_stacks_of_perf_are_judged_as_those_of_sonde_are():
    kernel = "\tffffffff81000000 do_syscall_64\n"
    leaf = "\t           be5a5 leaf\n"
    entry = "\t           27304 __libc_start_main@@GLIBC_2.34\n"
    stacks = [leaf + entry, kernel + leaf + entry, kernel + leaf, "", kernel]
    script = "".join(f" 9784 \n{stack}\n" for stack in stacks) + " 9784 PERF_RECORD_LOST lost 7\n"
    assert perf_stacks(script) == Stacks(samples=5, whole=2, cut=2, lost=7)


@pytest.mark.parametrize(
    "limit, missed",
    [
        (Limit(2), ["high"]),
        (Limit(2, at_least=True), ["low"]),
        (Limit(1 / 3, on_ratio=True), ["low"]),
    ],
)
def test_a_figure_beyond_its_limit_is_a_miss(limit, missed):
    table = Table("figure", "peer", limit)
    table.add("low", 1, 2)
    table.add("high", 3, 12)
    assert table.misses() == missed
    assert str(table).count("MISSED") == 1
