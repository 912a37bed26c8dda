"""Measures sonde beside its peers, and prints each figure next to its limit."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import shutil
import sys
import tempfile
from pathlib import Path

from . import suites
from .runner import Failure, Runner, all_workloads, output_of
from .table import Table


def find_program(name: str) -> str:
    """Returns an absolute path, since the benchmark runs its commands in another folder."""
    if not (path := shutil.which(os.path.expanduser(name))):
        raise argparse.ArgumentTypeError(f"{name} is not an executable file, and is not in PATH")
    return os.path.abspath(path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build directory")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each tool (default: 5)")
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve(), metavar="SONDE",
                        help="another sonde, with which the defaults suite compares this one")
    parser.add_argument("--perf", type=find_program, default=shutil.which("perf"), metavar="PERF",
                        help="the perf to compare with (default: the one in PATH)")
    known = {
        "suites": [module.name for module in pkgutil.iter_modules(suites.__path__)],
        "workloads": [workload.name for workload in all_workloads()],
    }
    for option, names in known.items():
        parser.add_argument(f"--{option}", nargs="+", choices=names, metavar="NAME", default=[],
                            help=f"only these, of: {', '.join(names)}")
    parser.set_defaults(suites=known["suites"])
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return args


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{os.cpu_count()} x {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f}, "
            f"as {'an ordinary user' if os.geteuid() else 'root'}")


def main() -> int:
    args = parse_arguments()
    os.environ.pop("DEBUGINFOD_URLS", None)  # a download is no part of any figure
    peer = output_of([args.perf, "--version"]).strip() if args.perf else "no perf"
    print(f"{machine()}; {peer}; rounds: {args.rounds}", flush=True)
    misses: list[str] = []
    with tempfile.TemporaryDirectory(prefix="sonde-bench-") as scratch:
        runner = Runner(args.build.resolve(), Path(scratch), args.rounds, args.workloads,
                        args.baseline, args.perf or "perf")
        for name in args.suites:
            tables: list[Table] = importlib.import_module(f"{suites.__name__}.{name}").run(runner)
            for table in tables:
                print(f"\n{table}", flush=True)
                if missed := table.misses():
                    misses.append(f"Missed on {', '.join(missed)}: {table.title}")
    print("", *misses or ["Every figure is within its limit."], sep="\n")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, FileNotFoundError) as failure:
        sys.exit(f"bench: {failure}")
