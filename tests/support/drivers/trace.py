"""Runs `sonde trace` on each engine, and parses what it prints."""

import json
from dataclasses import dataclass

from support.harness import Sonde


def parse(text):
    return [json.loads(line) for line in text.splitlines()]


def calls(events, *names):
    """The system calls among the events, or those with these names."""
    return [e for e in events if e["type"] == "syscall" and (not names or e["name"] in names)]


@dataclass
class Tracer:
    sonde: Sonde
    engine: str

    def run(self, *args, **options):
        return self.sonde.run("trace", "--engine", self.engine, *args, **options)

    def start(self, *args, **options):
        return self.sonde.start("trace", "--engine", self.engine, *args, **options)

    def text(self, *args, **options):
        self.run("-o", "trace.out", *args, **options)
        return (self.sonde.folder / "trace.out").read_text()  # strict: it must be UTF-8

    def events(self, *args, **options):
        return parse(self.text("--format", "json", *args, **options))


def names_in_lseeks(text):
    """The names that a printed trace gives the descriptors of `quirks names`."""
    lines = [line for line in text.splitlines() if "lseek(" in line]
    return [line.partition("<")[2].rpartition(">")[0] for line in lines]
