"""What `sonde calls` and `branches` have gathered reaches the capture while they run."""

import subprocess

import pytest

from support.drivers.exact import COMMANDS, calls_to, follow
from support.drivers.record import wait_until
from support.harness import Capture

LEAVES = 1000  # in each round of rounds.c


def start_rounds(sonde, command, program):
    (sonde.folder / "test.data").unlink(missing_ok=True)
    return sonde.start(command, "-o", "test.data", "--", program, stdin=subprocess.PIPE)


def play_round(sonde, command, process, number):
    """Returns once the capture has all the rounds so far."""
    process.stdin.write("x")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"
    capture = Capture(sonde, sonde.folder / "test.data")
    wait_until(lambda: "leaf" in sonde.run("report", "-n", "999", capture.path, status=None).stdout
               and calls_to("leaf", command, capture) == number * LEAVES, period_s=0.1)
    return capture


@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_keeps_what_was_gathered(sonde, command):
    with start_rounds(sonde, command, sonde.compile("exact/rounds.c")) as process:
        capture = play_round(sonde, command, process, 1)
        process.kill()
        process.wait()
    assert calls_to("leaf", command, capture) == LEAVES


def test_counts_written_in_parts_add_up_to_those_written_at_once(sonde):
    def counts(capture):
        arcs = capture.report("--callers", "descend")
        del arcs["duration_ns"]
        return sorted(map(str, capture.report()["rows"])), sorted(map(str, capture.stacks())), arcs

    program = sonde.compile("exact/rounds.c", "-static")
    sonde.prefix = ("setarch", "-R")  # the C library's counts depend on where the stack is
    at_once = counts(follow(sonde, "calls", "--", program, input="xxx"))
    with start_rounds(sonde, "calls", program) as process:
        for number in (1, 2, 3):
            capture = play_round(sonde, "calls", process, number)
        process.communicate()
    assert counts(capture) == at_once
