"""Synthetic captures for the exports that have a time axis."""

import collections
import random

from support.capture_format import TRUNCATED, UNFINISHED, WHOLE, Builder, Code
from support.synthetic.trace_captures import TraceBuilder

MS = 10**6


def add_sample(made, frames, ms, root=WHOLE, tid=10, weight=MS, **fields):
    made.write("sample", time_ns=round(ms * MS), task=made.task(tid=tid), event=1,
               stack=made.stack(frames, root), weight=weight, **fields)


def wall_capture(path):
    """One thread runs with some jitter, waits for 5 ms, leaves a gap, and has a truncated stack."""
    made = Builder(event="wall-clock")
    parse = Code("parse", file="/src/app.c", declared=7, inlined=(Code("peek"),))
    add_sample(made, ["main", parse], 11)
    add_sample(made, ["main", parse], 12.1)
    add_sample(made, ["main", Code("read", "/lib/libc.so.6")], 17, weight=5 * MS, repeats=4,
               waiting=1)
    add_sample(made, [Code("jitted", "[jit]"), Code("fault", "[kernel]")], 30, TRUNCATED)
    return made.save(path)


def trace_capture(path):
    made = TraceBuilder()
    made.call("openat", 0.5, 0.25, path=b"/etc/\xff</script>", result=-2, frames="main;load")
    made.call("exit_group", 2, args=[3], state=UNFINISHED)
    return made.save(path)


def random_capture(path, seed):
    """Samples out of order and of any weight. Also returns the weight by thread and stack."""
    chance, made, weights = random.Random(seed), Builder(), collections.Counter()
    for _ in range(300):
        frames = chance.choices("abc", k=chance.randint(1, 4))
        tid, weight = chance.randint(10, 12), chance.choice([1, MS, chance.randrange(1, 9 * MS)])
        root, waiting = chance.choice([WHOLE, TRUNCATED]), chance.random() < 0.3
        add_sample(made, frames, chance.uniform(0, 400), root, tid, weight, waiting=waiting)
        marked = ["[truncated]"] * (root == TRUNCATED) + frames + ["[waiting]"] * waiting
        weights[tid, ";".join(marked)] += weight
    return made.save(path), weights
