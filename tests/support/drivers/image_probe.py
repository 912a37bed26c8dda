"""Asks the image layer about addresses, through tests/unit/image/probe.c."""

import contextlib
import json
import os
import subprocess

import pytest

from support.harness import BINARY, PROGRAMS, need, run, start

PROBE = BINARY.parent / "tests/unit/image/probe"


def probe_argv(*args):
    if not PROBE.is_file():
        pytest.skip(f"{PROBE} is not built")
    return [PROBE, *args]


def hex_lines(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def ask(path, addresses, *extra, mode="file", **options):
    output = run(probe_argv(mode, path, *extra), input=hex_lines(addresses), **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def chain(answer):
    """The name of the function at an address, then the names of those inlined there."""
    return [level["name"] for level in answer["levels"]]


def names(path, addresses, *extra, **options):
    return [chain(answer)[0] for answer in ask(path, addresses, *extra, **options)]


@contextlib.contextmanager
def opened(path, status=0, **options):
    """The probe, kept running so that a test can change things between questions."""
    with start(probe_argv("file", path), stdin=subprocess.PIPE, **options) as process:

        def answer(address=None):
            if address is not None:
                print(hex(address), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        process.answer = answer
        yield process
        process.stdin.close()
        assert process.wait(30) == status, process.stderr.read()


def build(folder, *flags, source="inlined.c", output="program", compiler="gcc"):
    need(compiler)
    path = folder / output
    run([compiler, "-O2", "-o", path, PROGRAMS / "names" / source, *flags], cwd=folder)
    return path


def functions(path, *flags):
    """Each sized function's range of addresses, by name."""
    rows = [line.split() for line in run(["nm", "-S", *flags, path]).stdout.splitlines()]
    sized = [row for row in rows if len(row) == 4 and row[2] in "tTW"]
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, _, name in sized}


def build_id(path):
    return run(["readelf", "-n", path]).stdout.split("Build ID: ")[1].split()[0]


def make_old(path):
    """Makes sonde map the file. It copies a file that was modified recently."""
    os.utime(path, (1e9, 1e9))
