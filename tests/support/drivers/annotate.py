"""Parses the output of `sonde annotate`, and prepares source files for it."""

import os
import re
import shutil
from dataclasses import dataclass

from support.capture_format import Builder, Code
from support.harness import PROGRAMS

# File times that are earlier and later than any recording, whether synthetic or real.
BEFORE, AFTER = 1600000000, 4000000000


@dataclass
class Row:
    count: int
    self: str
    total: str
    taken: tuple  # how often the branch was taken: the count, and the percentage
    position: str
    text: str


class Listing:
    """The output of `sonde annotate`, split into columns by the positions of its headings."""

    def __init__(self, sonde, *words, **options):
        self.output = sonde.run("annotate", *words, **options).stdout
        header, _, body = self.output.replace("\u2192", "->").partition("\n\n")
        self.header = " ".join(header.split())
        titles, *self.lines = body.splitlines()
        ends = {word[0]: word.end() for word in re.finditer(r"\S+", titles)}
        self.is_assembly = "Address" in ends
        self.rows = [self.parse(line, ends) for line in self.lines if re.match(r"[ \d]", line)]

    def parse(self, line, ends):
        cells, start = {}, 0
        for title, end in list(ends.items())[:-1]:
            cells[title], start = line[start:end].strip(), end
        count, *_, position = cells.values()
        taken = tuple(cells.get("Taken", "").split())
        count = int(count.replace(",", "") or 0)
        return Row(count, cells.get("Self"), cells.get("Total"), taken, position, line[start + 2:])

    def __getitem__(self, text):
        """The first row that has this text."""
        found = [row for row in self.rows if text in row.text]
        assert found, f"no {text!r} in\n{self.output}"
        return found[0]

    def counts(self):
        return {row.position: row.count for row in self.rows if row.count and row.position}

    def sum(self):
        return sum(row.count for row in self.rows)


def build_loop(sonde, *flags, **options):
    """Builds tests/programs/annotate/loop.c from a copy in src/, which a test may change."""
    sources = sonde.folder / "src"
    if not sources.exists():
        shutil.copytree(PROGRAMS / "annotate", sources)
    for source in sources.iterdir():
        os.utime(source, (BEFORE, BEFORE))
    return sonde.compile(sources / "loop.c", "-g", *flags, **options)


def write_source(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    os.utime(path, (BEFORE, BEFORE))
    return path


def capture_of_lines(folder, source, counts, name="sonde.data"):
    """A capture without a binary, in which hot() has these counts on these lines of `source`."""
    made = Builder()
    for line, count in counts.items():
        code = Code("hot", offset=line, file=str(source), declared=1, line=line)
        made.sample(["main", code], count)
    return made.save(folder / name)
