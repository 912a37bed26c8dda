"""`sonde export --format callgrind`, as text and as callgrind_annotate reads it."""

import collections
import random

from support.capture_format import TRUNCATED, Builder, Code
from support.readers.callgrind import annotated, exported
from support.synthetic.exact_captures import calls
from support.synthetic.hostile_names import ESCAPED_NAMES, hostile_capture
from support.synthetic.sampled_captures import running_and_waiting
from support.targets.three_to_one import assert_three_to_one, sample_three_to_one


def test_exact_counts(sonde):
    calls().save(sonde.folder / "sonde.data")
    header, main, fib, *_, end = exported(sonde).split("\n\n")
    assert header.splitlines()[3:] == [
        "pid: 10",
        "cmd: ./app --fast",
        "desc: Measured: 1,000 instructions and 7 calls in 5.0 ms",
        "positions: instr line",
        "events: Ir",
        "summary: 1000",
    ]
    assert main.splitlines() == [
        "ob=(1) /opt/demo/app", "fl=(1) /src/app.c", "fn=(1) main",
        "0x1000 10 1",
        "0x1004 11 1",
        "cob=(1)", "cfn=(2) fib", "calls=1 0x1100 4", "0x1004 11 9",
        "0x1009 13 2",
        "cob=(1)", "cfi=(2) ???", "cfn=(3) puts@plt", "calls=2 0x800 0", "0x1009 13 2",
        "cob=(2) /lib/libc.so.6", "cfi=(2)", "cfn=(4) puts", "calls=2 0x7000 0", "0x1009 13 3",
        "0x100e 12 2",
        "jcnd=1/2 0x1009 13", "0x100e 12",
    ]
    assert fib.splitlines() == [
        "ob=(1)", "fl=(1)", "fn=(2)",
        "fi=(3) /src/util.h", "0x1100 2 5",
        "fe=(1)", "0x1108 5 4",
        "cob=(1)", "cfn=(2)", "calls=4 0x1100 4", "0x1108 5 0",
    ]
    assert end == "totals: 1000\n"
    own = {
        "/src/app.c:spin": 980, "/src/app.c:main": 6, "/src/util.h:fib": 5, "/src/app.c:fib": 4,
        "???:puts": 3, "???:puts@plt": 2,
    }
    assert annotated(sonde) == own
    assert annotated(sonde, "--inclusive=yes") == own | {"/src/app.c:main": 20, "/src/app.c:fib": 9}
    assert exported(sonde, "--image", "libc").endswith("0x7000 0 3\n\ntotals: 3\n")


def test_samples_are_not_called_instructions(sonde):
    made = Builder().sample("main;heavy", 75).sample("main;light", 20)
    made.sample("light", 5, root=TRUNCATED).save(sonde.folder / "sonde.data")
    text = exported(sonde)
    assert "\nevents: Samples\n" in text and "\ndesc: Calls: not counted" in text
    assert "\ndesc: Missed: 5 truncated stacks" in text and "calls=75 " in text
    assert annotated(sonde) == {"???:heavy": 75, "???:light": 25}
    assert annotated(sonde, "--inclusive=yes") == {
        "???:main": 95, "???:heavy": 75, "???:light": 25, "???:[truncated]": 5
    }


def test_recursion_does_not_inflate_a_sampled_total(sonde):
    chance, made = random.Random(1), Builder()
    own, total = collections.Counter(), collections.Counter()
    for _ in range(300):
        names = ["main", *chance.choices("abcd", k=chance.randint(0, 6))]
        made.sample([Code(name, offset=chance.randrange(3)) for name in names])
        own[f"???:{names[-1]}"] += 1
        total.update(f"???:{name}" for name in set(names))
    made.save(sonde.folder / "sonde.data")
    exported(sonde)
    assert (annotated(sonde), annotated(sonde, "--inclusive=yes")) == (own, total)


def test_odd_names_stay_apart(sonde):
    made = Builder(command="two\nlines")
    for count, name in enumerate(["(2) x", "fn=a\nfl=b", "_ZN1AplEi"], 1):
        made.sample(["main", name], count)
    for line in (4, 5):
        made.sample(["main", Code("init", start=line << 20, file="a.c", declared=line)], line)
    made.save(sonde.folder / "sonde.data")
    exported(sonde)
    assert annotated(sonde) == {
        "???:(2) x": 1, "???:fn=a\\x0afl=b": 2, "???:A::operator+(int)": 3,
        "a.c:init (a.c:4)": 4, "a.c:init (a.c:5)": 5,
    }


def test_three_to_one(sonde):
    _, capture = sample_three_to_one(sonde)
    exported(sonde, capture.path)
    totals = annotated(sonde, "--inclusive=yes")
    totals = {name.rpartition("/")[2]: cost for name, cost in totals.items()}
    assert_three_to_one(totals["three_to_one.c:heavy"], totals["three_to_one.c:light"], capture)


def test_hostile_names_stay_text(sonde):
    text = exported(sonde, hostile_capture(sonde.folder / "sonde.data"))
    assert text.replace("\n", "").isprintable()
    own = annotated(sonde)
    assert own == {f"{name}.c:{name}": count for count, name in enumerate(ESCAPED_NAMES, 1)}


def test_waiting_and_damage_are_reported(sonde):
    path = running_and_waiting(sonde.folder / "sonde.data")
    assert "--state selects" in sonde.run("export", "--format", "callgrind").stderr
    made = Builder().sample("main", 3)
    made.flush()
    path.write_bytes(made.data)
    assert "\ndesc: Warning: sonde.data " in exported(sonde)
    assert annotated(sonde) == {"???:main": 3}
