"""tests/programs/record/work.c in a guest, where `work split` divides 400 ms by 3:1."""

import pytest

from support.drivers.record import whole
from support.harness import samples

WORK = ["record/work.c"]
NS_PER_MS = 10**6  # the emulated counter counts a cycle for each nanosecond


def assert_the_split_is_right(capture):
    # Compare weights, not sample counts: the kernel sets the period by the wall clock, which keeps
    # running while sonde occupies the guest's only CPU.
    (split,) = [row for row in capture.report()["rows"] if row["symbol"] == "split"]
    assert split["total_weight"] == pytest.approx(400 * NS_PER_MS, rel=0.1)
    stacks = capture.stacks()
    assert whole(stacks, "main", "split", "major") / samples(stacks, "split") == pytest.approx(
        0.75, abs=0.03)
