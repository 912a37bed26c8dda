"""The installations of Python, Java, Node and Go that the tests of runtimes run on.

By default those are the system's. $SONDE_RUNTIMES selects others, which scripts/runtimes.py has
installed from conda-forge; `make test-runtimes` does both.
"""

import functools
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from scripts import runtimes

SYSTEM_PROGRAMS = {"python": "/usr/bin/python3", "java": "java", "node": "node", "go": "go"}


@dataclass(frozen=True)
class Installation:
    language: str
    release: runtimes.Release = None  # None for the system's

    def __str__(self):
        return self.release.name if self.release else self.language

    @property
    def program(self):
        """The path of `python3`, `java`, `node` or `go`."""
        name = SYSTEM_PROGRAMS[self.language]
        if self.release:
            return self.release.folder / "bin" / Path(name).name
        return Path(shutil.which(name) or pytest.skip(f"{name} is not installed"))

    def tool(self, name):
        """The path of a program that comes with it, such as `javac`."""
        path = self.program.resolve().with_name(name)
        return path if path.exists() else pytest.skip(f"{name} is not installed")


@functools.cache
def installations(language):
    selection = os.environ.get("SONDE_RUNTIMES")
    if not selection:
        return [Installation(language)]
    return [Installation(language, release) for release in runtimes.select(selection.split())
            if release.language == language]


def line_of(path, text):
    """The number of the first line of a program that ends with this text."""
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1)
                if line.endswith(text))
