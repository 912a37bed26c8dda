"""Synthetic captures of samples and of system calls, for the tests of exports."""

import collections
import random

from support.capture_format import KERNEL_ONLY, TRUNCATED, WHOLE, Builder, Code
from support.synthetic.trace_captures import TraceBuilder

# Each frame, with its names from the outside in.
FRAMES = {
    Code("plain"): ["plain"],
    Code("plain", offset=6): ["plain"],
    Code("_ZN1AplEi", "/lib/liba.so.1"): ["A::operator+(int)"],
    Code("outer", inlined=(Code("middle"), Code("inner"))): ["outer", "middle", "inner"],
    Code(None, "/my apps/bare", start=0x500, offset=4): ["bare+0x500"],
    Code("compiled", "[jit]"): ["compiled"],
    Code("schedule", "[kernel]"): ["schedule"],
}


def random_samples(path):
    """Returns how many samples each (tid, outermost name, ..., innermost name) has."""
    chance, made, truth = random.Random(7), Builder(), collections.Counter()
    for _ in range(200):
        frames = chance.choices(list(FRAMES), k=chance.choice([0, 1, 2, 5, 63, 64, 65, 90]))
        root, tid = chance.choice([WHOLE, TRUNCATED, KERNEL_ONLY]), chance.randint(10, 12)
        count = chance.randint(1, 3)
        made.sample(frames, count, root=root, tid=tid)
        names = [name for frame in frames for name in FRAMES[frame]] or ["[unknown]"]
        truth[tid, *["[truncated]"] * (root == TRUNCATED), *names] += count
    made.save(path)
    return truth


def running_and_waiting(path):
    """main runs at 0 ms, and then waits in one record for the samples at 1, 2 and 3 ms."""
    made = Builder().sample("main")
    made.write("sample", time_ns=3 * 10**6, task=made.task(), event=1, stack=made.stack("main"),
               weight=3 * 10**6, waiting=1, repeats=2)
    made.time_ns = 4 * 10**6
    return made.save(path)


def three_calls(path):
    """Two reads of 2 ms at 1 and 4 ms, and a close of 5 ms at 7 ms."""
    made = TraceBuilder()
    for name, ms, took in [("read", 1, 2), ("read", 4, 2), ("close", 7, 5)]:
        made.call(name, ms, took, frames="main")
    return made.save(path)
