"""Exports gmon.out, and reads the result with gprof."""

import collections
import re

import pytest

from support.capture_format import Code
from support.harness import need, run

Row = collections.namedtuple("Row", "percent own calls")


def export(sonde, *options, **more):
    return sonde.run("export", "-o", "gmon.out", *options, **more).stderr


def gprof(sonde, program, option):
    need("gprof")
    result = run(["gprof", "-b", option, program, "gmon.out"], cwd=sonde.folder)
    assert result.stderr == ""
    return result.stdout


def flat(sonde, program):
    pattern = r"(?m)^ *([\d.]+) +[\d.]+ +([\d.]+) +(?:(\d+) +[\d.]+ +[\d.]+ +)?(\S+)$"
    rows = re.findall(pattern, gprof(sonde, program, "-p"))
    return {name: Row(float(share), float(own), int(n or 0)) for share, own, n, name in rows}


def made_program(sonde, *flags):
    """A file with functions f0 to f7, of 32 KiB each. Returns it, and a maker of Code in it."""
    need("gcc", "nm")
    source, program = sonde.folder / "made.s", sonde.folder / "made"
    source.write_text("".join(f".globl f{n}\n.type f{n}, %function\nf{n}: .zero 32768\n"
                              for n in range(8)))
    link = ["gcc", *flags, "-nostdlib", "-static", "-Wl,-e,f0,--build-id=none"]
    if run([*link, "-o", program, source], status=None).returncode:
        pytest.skip(f"gcc cannot link with {flags}")
    symbols = map(str.split, run(["nm", program]).stdout.splitlines())
    starts = {name: int(address, 16) for address, _, name in symbols}
    return program, lambda name, offset=0: Code(name, str(program), starts[name], offset)
