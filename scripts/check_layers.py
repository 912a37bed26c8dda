#!/usr/bin/python3
"""Checks that the code under src/ keeps to its layers, and that only arch/ tests for a CPU."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may include, apart from itself. Each folder under engine/ is a layer of its own.
BELOW_RECORD = {"base", "arch", "image", "unwind", "capture", "syscall", "target", "perfabi"}
BELOW_ENGINES = BELOW_RECORD | {"record", "exact", "bpf"}
BELOW_RUN = BELOW_ENGINES | {"engine", "session"}
BELOW_DAEMON = BELOW_RUN | {"run"}
ANYTHING = BELOW_DAEMON | {"profile", "view", "daemon", "cli", "compat"}
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "arch": {"base"},
    "image": {"base", "arch"},
    "unwind": {"base", "arch", "image"},
    "capture": {"base"},
    "syscall": {"base", "arch"},
    "target": {"base", "arch"},
    "perfabi": {"base", "arch"},
    "bpf": {"base", "arch", "syscall", "target"},
    "record": BELOW_RECORD,
    "exact": BELOW_RECORD | {"record"},
    "engine": BELOW_ENGINES,
    "session": {"base", "capture"},
    "profile": {"base", "capture"},
    "view": {"base", "arch", "image", "syscall", "capture", "profile"},
    "run": BELOW_RUN,
    "daemon": BELOW_DAEMON,
    "cli": ANYTHING,
    "compat": ANYTHING,
}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^">]+)')
CPU_MACRO = re.compile(
    r"\b__(x86_64|amd64|i[3-6]86|aarch64|arm|ARM_|AARCH64|riscv|powerpc|s390|SSE|AVX|TARGET_ARCH_)"
)


def layer_of(path: Path) -> Path:
    return Path(*path.parent.parts[: 2 if path.parts[0] == "engine" else 1])


def include_fault(src: Path, path: Path, delimiter: str, name: str) -> str | None:
    header = Path(name)
    if ".." in header.parts or header.is_absolute():
        return f"name {name} by its path from src/"
    if len(header.parts) == 1 or (delimiter == "<" and not (src / header).exists()):
        return None  # a neighbour, a generated header or a library's
    own, other = layer_of(path), layer_of(header)
    if other == own or other.parts[0] in MAY_INCLUDE[own.parts[0]]:
        return None
    return f"{own}/ may not include {name}"


def file_faults(src: Path, path: Path) -> Iterator[str]:
    if path.parts[0] not in MAY_INCLUDE or layer_of(path) == Path("engine"):
        yield f"{src / path}: not in a known layer; the table is in scripts/check_layers.py"
        return
    for number, line in enumerate((src / path).read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        if include and (fault := include_fault(src, path, include[1], include[2])):
            yield f"{src / path}:{number}: {fault}"
        if path.parts[0] != "arch" and CPU_MACRO.search(line.partition("//")[0]):
            yield f"{src / path}:{number}: only arch/ may test for a CPU"


def faults(src: Path) -> Iterator[str]:
    for path in sorted(src.rglob("*")):
        if path.suffix in (".c", ".h", ".S", ".inc", ".def"):
            yield from file_faults(src, path.relative_to(src))


def main() -> int:
    found = list(faults(Path(__file__).resolve().parents[1] / "src"))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
