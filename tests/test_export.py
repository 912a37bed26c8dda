"""`sonde export`, on captures whose every figure is known."""

import collections
import random

from capture_format import KERNEL_ONLY, TRUNCATED, Builder, Code


def test_folded_lines(sonde):
    inlined = Code("outer", offset=4, inlined=(Code("middle"), Code("inner")))
    made = (
        Builder()
        .sample(["main", inlined], 3)
        .sample(["main", Code("read", "/lib/libc.so.6"), Code("vfs_read", "[kernel]")], 2)
        .sample(["main", Code(None, "/bin/xz", start=0x1230, offset=8)], 4)
        .sample(["main", Code(None, "/bin/xz", start=0x1230, offset=9)], 1)
        .sample("f;f;_ZN1A1gEi", root=TRUNCATED, tid=11, comm="a worker")
        .sample([Code("do_exit", "[kernel]")], root=KERNEL_ONLY)
        .sample([], root=TRUNCATED)
    )
    made.save(sonde.folder / "sonde.data")
    result = sonde.run("export", "--format", "folded")
    assert result.stdout.splitlines() == [
        "a worker;[truncated];f;f;A::g(int) 1",
        "app;[truncated];[unknown] 1",
        "app;do_exit_[k] 1",
        "app;main;outer;middle;inner 3",
        "app;main;read;vfs_read_[k] 2",
        "app;main;xz+0x1230 5",
    ]
    assert result.stderr == "sonde: missed: 2 truncated stacks (16.7%)\n"


def test_every_sample_is_on_exactly_one_line(sonde):
    chance, made, expected = random.Random(1), Builder(), collections.Counter()
    for _ in range(2000):
        names = chance.choices("abc", k=chance.randint(1, 5))
        # Addresses, images and threads differ where the text does not.
        frames = [Code(n, chance.choice(["/x", "/y"]), offset=chance.randrange(2)) for n in names]
        comm, count = chance.choice(["one", "two"]), chance.randint(1, 3)
        made.sample(frames, count, tid=chance.randint(10, 12), comm=comm)
        expected[(comm, *names)] += count
    made.save(sonde.folder / "sonde.data")
    assert sonde.run("export").stdout.splitlines() == [
        f"{';'.join(stack)} {count}" for stack, count in sorted(expected.items())
    ]


def test_output_file(sonde):
    capture = Builder().sample("main", 2).save(sonde.folder / "sonde.data")
    contents, output = capture.read_bytes(), sonde.folder / "out"
    assert sonde.run("export", "-o", output).stdout == ""
    assert output.read_text() == sonde.run("export", "-o", "-").stdout == "app;main 2\n"

    sonde.run("export", "-o", output, "absent.data", status=1)
    assert output.read_text() == "app;main 2\n"
    assert "will not overwrite the capture" in sonde.run("export", "-o", capture, status=1).stderr
    assert capture.read_bytes() == contents
    assert "give -o another file" in sonde.run("export", "-o", "absent/out", status=1).stderr
