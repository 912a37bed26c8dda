"""The unwinder on stock programs: beside libdw's, and by the share of whole stacks."""

import json
import shutil

import pytest

from support.harness import BINARY, ROOT, need, run, samples

WORKLOADS = ROOT / "bench/workloads"
COMPARE = BINARY.parent / "tests/unit/unwind/beside_libdw"
QUERY = """with recursive n(i) as (select 1 union all select i + 1 from n where i < 600000)
           select count(distinct printf('%x', i * 7919 % 100003)) from n"""
PROGRAMS = {
    "sqlite3": ["sqlite3", ":memory:", QUERY],
    "g++": ["g++", "-fsyntax-only", "compile.cc"],
    "sort": ["sh", "-c", "for i in $(seq 60); do seq 20000 | sort -r | tail -n 1; done"],
}


def test_frames_are_those_that_libdw_finds(sonde):
    need(*PROGRAMS)
    sonde.need_perf_events()
    if not COMPARE.exists():
        pytest.skip(f"{COMPARE.name} is built only where cmocka is installed")
    same = further = 0
    for command in PROGRAMS.values():
        compared = run([COMPARE, *command], cwd=WORKLOADS)
        counts = json.loads(compared.stdout)
        assert counts["different"] == 0, compared.stderr
        same, further = same + counts["same"], further + counts["further"]
    # libdw stops early in code without CFI, and in epilogues.
    assert same >= 2000 and further < same / 20


@pytest.mark.parametrize("name", PROGRAMS)
def test_stacks_of_stock_programs_are_whole(each_sonde, name):
    need(name)
    shutil.copy(WORKLOADS / "compile.cc", each_sonde.folder)  # the checkout may be private
    capture = each_sonde.record(*PROGRAMS[name], flags=["-F", "1999"])
    truncated = [stack for stack in capture.stacks() if stack.truncated]
    whole = capture.info()["complete_stacks"]
    # A stack page that is not resident truncates a few samples, until sonde has faulted it in.
    assert whole >= 100 and samples(truncated) <= max(whole / 100, 8), truncated
