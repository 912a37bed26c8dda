#!/usr/bin/python3
"""Checks that the code under src/ keeps to its layers, that no modules include each other in a
circle, and that only arch/ tests for a CPU."""

import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

# What each folder may include, apart from itself. Each folder under engine/ is a layer of its own.
BELOW_RUNTIMES = {"base", "arch", "image", "unwind"}
BELOW_RECORD = BELOW_RUNTIMES | {"capture", "syscall", "target", "perfabi", "runtime"}
BELOW_ENGINES = BELOW_RECORD | {"record", "exact", "bpf"}
BELOW_RUN = BELOW_ENGINES | {"engine", "session"}
BELOW_FRONT_ENDS = BELOW_RUN | {"run", "daemon", "profile", "view", "top"}
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "arch": {"base"},
    "image": {"base", "arch"},
    "unwind": {"base", "arch", "image"},
    "capture": {"base"},
    "syscall": {"base", "arch"},
    "target": {"base", "arch"},
    "perfabi": {"base", "arch"},
    "runtime": BELOW_RUNTIMES,
    "record": BELOW_RECORD,
    "bpf": BELOW_RECORD | {"record"},
    "exact": BELOW_RECORD | {"record"},
    "engine": BELOW_ENGINES,
    "session": {"base", "capture"},
    "profile": {"base", "capture", "session"},
    "view": {"base", "arch", "image", "syscall", "capture", "profile"},
    "run": BELOW_RUN,
    "daemon": {"base", "capture", "target", "record", "session", "run"},
    "top": BELOW_RUN | {"run", "profile", "view"},
    "cli": BELOW_FRONT_ENDS,
    "compat": BELOW_FRONT_ENDS,
}

# The files and folders that may also include these headers, or those in these folders. A view of
# something that is no profile gets the header with that data.
MAY_ALSO_INCLUDE = {
    "cli/main.c": {"compat/tool.h"},
    "compat": {"cli/cli.h", "cli/reading.h", "cli/options"},
    "view/daemon": {"daemon/status.h", "session/session.h"},
    "view/doctor": {"run/doctor/findings.h"},
    "view/stat": {"engine/perf/counter.h"},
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
    for user, allowed in MAY_ALSO_INCLUDE.items():
        if path.is_relative_to(user) and any(map(header.is_relative_to, allowed)):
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


def sources(src: Path) -> list[Path]:
    suffixes = (".c", ".h", ".S", ".inc", ".def")
    return [path.relative_to(src) for path in sorted(src.rglob("*")) if path.suffix in suffixes]


def faults(src: Path) -> Iterator[str]:
    for path in sources(src):
        yield from file_faults(src, path)


def includes(src: Path) -> Iterator[tuple[Path, Path]]:
    """Each file, with each file under src/ that it includes."""
    for path in sources(src):
        for include in filter(None, map(INCLUDE.match, (src / path).read_text().splitlines())):
            headers = (path.parent / include[2], Path(include[2]))
            if header := next((each for each in headers if (src / each).is_file()), None):
                yield path, header


def module_of(path: Path) -> str:
    return str(path.with_suffix(""))


def shortest_circle(uses: dict[str, set[str]], start: str) -> list[str] | None:
    chains = deque([[start]])
    seen: set[str] = set()
    while chains:
        chain = chains.popleft()
        if start in uses[chain[-1]]:
            return chain
        for node in sorted(uses[chain[-1]] - seen):
            seen.add(node)
            chains.append([*chain, node])
    return None


def circles(src: Path) -> Iterator[str]:
    """A module is a .c file with the header of the same name."""
    uses: dict[str, set[str]] = defaultdict(set)
    for path, header in includes(src):
        if module_of(path) != module_of(header):
            uses[module_of(path)].add(module_of(header))
    reported: set[str] = set()
    for node in sorted(uses):
        if node not in reported and (circle := shortest_circle(uses, node)):
            reported.update(circle)
            yield "an include circle: " + " -> ".join([*circle, node])


def main() -> int:
    src = Path(__file__).resolve().parents[1] / "src"
    found = [*faults(src), *circles(src)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
