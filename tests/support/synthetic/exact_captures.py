"""One small program, as exact captures whose every figure is known.

main calls fib(3), which makes 5 calls in all, and then puts twice, through the PLT. The first
instruction of fib is inlined from `small`. A second thread was attached to while it was in `spin`.
"""

import collections
import functools
import random

from support.capture_format import BRANCHES, BRANCH_KINDS, CALLS, Code, ExactBuilder

main = functools.partial(Code, "main", start=0x1000, file="/src/app.c", declared=10)
fib = functools.partial(Code, "fib", start=0x1100, file="/src/app.c", declared=3)
MAIN = main(line=10)
CALL_FIB, CALL_PUTS = main(offset=4, line=11), main(offset=9, line=13)
LOOP = main(offset=14, line=12)
FIB = fib(line=4, inlined=(Code("small", file="/src/util.h", declared=1, line=2),))
RECURSE = fib(offset=8, line=5)
STUB = Code("puts@plt", start=0x800)
PUTS = Code("puts", "/lib/libc.so.6", start=0x7000)
SPIN = Code("spin", start=0x1200, file="/src/app.c", declared=20, line=21)
WORKER = dict(tid=11, comm="worker")


def add_counts(made):
    costs = {MAIN: 1, CALL_FIB: 1, CALL_PUTS: 2, LOOP: 2, FIB: 5, RECURSE: 4, STUB: 2, PUTS: 3}
    for code, count in costs.items():
        made.count("cost", frame=code, count=count)
    for stack, calls, instructions in [
        ([MAIN], 0, 6), ([MAIN, FIB], 5, 9), ([MAIN, STUB], 2, 2), ([MAIN, PUTS], 2, 3),
    ]:
        made.count("context", stack=stack, calls=calls, instructions=instructions)
    for site, callee, calls, inclusive in [
        (CALL_FIB, FIB, 1, 9), (RECURSE, FIB, 4, 7), (CALL_PUTS, STUB, 2, 2),
        (CALL_PUTS, PUTS, 2, 3),
    ]:
        made.count("arc", site=site, callee=callee, calls=calls, inclusive=inclusive)
    for function, inclusive in {MAIN: 20, FIB: 9, STUB: 2, PUTS: 3}.items():
        made.count("total", function=function, inclusive=inclusive)
    made.count("jump", **{"from": LOOP, "to": CALL_PUTS}, is_conditional=1, count=1)

    made.count("cost", WORKER, frame=SPIN, count=980)
    made.count("context", WORKER, stack=[SPIN], instructions=980)
    return made.count("total", WORKER, function=SPIN, inclusive=980)


def calls():
    return add_counts(ExactBuilder(CALLS))


def branches(**exact):
    """main calls puts four times in a loop, in records that end at awkward places."""
    made = ExactBuilder(BRANCHES, **exact)
    start = made.run(MAIN, CALL_PUTS, "call", 3)
    inside = made.run(PUTS, PUTS._replace(offset=6), "return", 5)
    back = made.run(LOOP, LOOP, "conditional")
    again = made.run(CALL_PUTS, CALL_PUTS, "call")
    out = made.run(LOOP, main(offset=16, line=14), None, 2)
    made.branches([start], fresh=True)
    made.branches([inside, back, again] * 2)
    return made.branches([inside, back, again, inside, out], comm="renamed")


Branch = collections.namedtuple("Branch", "tid index kind source target")
Truth = collections.namedtuple("Truth", "branches crossings")


def random_trace(seed):
    """Three threads with renames, gaps and a reset. For seed 0, run ids need one word or two."""
    chance, made, runs = random.Random(seed), ExactBuilder(BRANCHES), {}
    for number in range(24):
        first, kind = chance.randrange(0, 64, 2), chance.choice(BRANCH_KINDS)
        last = first + chance.randrange(0, 16, 2)
        runs[made.run(main(offset=first), main(offset=last), kind)] = (first, last, kind)
        if seed == 0 and number == 20:
            for _ in range(2**15):
                made.raw(20, b"\1\1")
                made.run_kinds.append(None)
            made.newest["run"] += 2**15

    for number in range(80):
        if number in (0, 10):
            truth, previous, index = Truth([], collections.Counter()), {}, collections.Counter()
            made.write("reset")
        tid, fresh = chance.randint(10, 12), chance.random() < 0.2
        ids = chance.choices(list(runs), k=chance.choice([0, 1, 15, 16, 17, 100]))
        skipped = chance.choice([0, 7]) if fresh else 0
        made.branches(ids, fresh, skipped, tid=tid, comm=chance.choice("ab"))
        index[tid] += skipped
        if fresh:
            previous.pop(tid, None)
        for first, last, kind in map(runs.get, ids):
            source, how = previous.get(tid, (0, None))
            if how:
                truth.branches.append(Branch(tid, index[tid], how, source, 0x1000 + first))
                index[tid] += 1
            previous[tid] = 0x1000 + last, kind
            truth.crossings.update(range(0x1000 + first, 0x1000 + last + (kind != "conditional")))
    return made, truth
