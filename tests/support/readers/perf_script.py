"""Exports the text of `perf script`, and parses it as importers do."""

import collections
import re

Sample = collections.namedtuple("Sample", "comm tid time period event frames")
Frame = collections.namedtuple("Frame", "address name offset path")


def parse(text):
    """Requires of each line what importers require. Frames are listed outermost first."""
    *blocks, rest = re.sub(r"(?m)^#.*\n", "", text).split("\n\n")
    assert rest == ""
    for block in blocks:
        head, *lines = block.split("\n")
        comm, tid, time, period, event = re.fullmatch(
            r"(\S.*?) +(\d+) +(\d+\.\d{6}): +(\d+) (\S+): ", head).groups()
        pattern = r"\t *(\w+) ([^(].*?)(\+0x[0-9a-f]+)? \((\S*)\)"
        frames = [Frame(*re.fullmatch(pattern, line).groups()) for line in reversed(lines)]
        yield Sample(comm, int(tid), float(time), int(period), event, frames)


def exported(sonde, *options):
    return sonde.run("export", "--format", "perf-script", *options).stdout
