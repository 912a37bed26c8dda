"""Runs `sonde calls` and `sonde branches`, and reads their captures."""

import json

from support.harness import Capture

COMMANDS = ["calls", "branches"]


def follow(sonde, command, *words, status=0, **options):
    """Runs one of COMMANDS, and returns its capture."""
    done = sonde.run(command, "-o", "test.data", *words, status=status, **options)
    return Capture(sonde, sonde.folder / "test.data", done)


def branches(capture, *filters):
    """Each thread's branches, with the threads in the order of their ids."""
    threads = {}
    printed = capture.sonde.run("branches", "-i", capture.path, "-f", "json", *filters).stdout
    for branch in map(json.loads, printed.splitlines()):
        if "from" in branch:
            threads.setdefault(branch["tid"], []).append(
                (branch["kind"], branch["from"], branch["to"], branch["to_symbol"]))
    return [threads[tid] for tid in sorted(threads)]


def calls_of(capture):
    return {row["symbol"]: row["calls"] for row in capture.report()["rows"]}


def calls_to(name, command, capture):
    if command == "calls":
        return calls_of(capture).get(name, 0)
    return sum(map(len, branches(capture, "--kind", "call", "--function", name)))
