"""Runs the fuzz targets. Without --seconds, each gets the same few inputs on every run."""

import argparse
import os
import random
import re
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds

QUICK_RUNS = {"container": 500, "records": 1000, "perf_data": 500, "selection": 60, "event": 300}
DEFAULT_QUICK_RUNS = 2000
LIMITS = ["-max_len=8192", "-timeout=60", "-rss_limit_mb=2048", "-malloc_limit_mb=512"]
ENVIRONMENT = {"TZ": "UTC", "UBSAN_OPTIONS": "print_stacktrace=1", "PATH": os.environ["PATH"]}


def write_corpus(folder, inputs):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, data in enumerate(inputs):
        (folder / str(number)).write_bytes(data)
    return folder


def mutants(inputs, count):
    """Mutated seeds, each prefixed with its length for main.c. They are the same on every run."""
    chance = random.Random(1)
    for _ in range(count):
        data = bytearray(chance.choice(inputs))
        for _ in range(chance.randint(1, 3)):
            at, size = chance.randrange(len(data) + 1), chance.choice([1, 1, 1, 2, 4, 8])
            other = chance.choice(inputs)[chance.randrange(len(data) + 1):][:size]
            new = chance.choice([chance.randbytes(size), bytes(size), b"\xff" * size, other])
            data[at:at + chance.choice([size, size, size, 0, len(data)])] = new
        yield struct.pack("<I", len(data) or 1) + (data or b"\0")


def fuzz(program, work, target, seconds):
    inputs = [seed.encode() if isinstance(seed, str) else seed for seed in seeds.TARGETS[target]()]
    environment, script = ENVIRONMENT | {"FUZZ_TARGET": target}, b""
    if seconds:
        (work / "corpus" / target).mkdir(parents=True, exist_ok=True)
        flags = [f"-max_total_time={seconds}", work / "corpus" / target]
    else:
        runs = QUICK_RUNS.get(target, DEFAULT_QUICK_RUNS)
        # Leaks are still found at the exit. Checking earlier reruns inputs, using up -runs.
        flags = [f"-runs={runs}", "-seed=1", "-reload=0", "-detect_leaks=0"]
        environment["FUZZ_FROM_STDIN"], script = "1", b"".join(mutants(inputs, runs))
    corpus = write_corpus(work / "seeds" / target, inputs)
    flags += [*LIMITS, f"-artifact_prefix={work}/{target}-", corpus]
    done = subprocess.run([program, *flags], cwd=work, env=environment, input=script,
                          stderr=subprocess.PIPE)
    log = done.stderr.decode(errors="replace")
    if done.returncode:
        said = [line for line in log.splitlines() if not re.match(r"#\d|INFO", line)]
        again = f"to see it again: FUZZ_TARGET={target} {program} FILE"
        print(f"{target}: FAILED", *said[:60], *said[60:][-3:], again, sep="\n", flush=True)
    else:
        runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", log)[0]
        print(f"{target:14} {runs:>9} runs {edges:>6} edges", flush=True)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("program", type=lambda path: Path(path).resolve(), help=argparse.SUPPRESS)
    parser.add_argument("targets", nargs="*", help=f"by default all: {' '.join(seeds.TARGETS)}")
    parser.add_argument("--seconds", type=int, help="fuzz each for so long, and keep its corpus")
    options = parser.parse_intermixed_args()
    for target in set(options.targets) - set(seeds.TARGETS):
        parser.error(f"there is no target {target}; --help lists them")
    work = options.program.parent / "work"
    seeds.make_pmus(work / "pmus")
    with ThreadPoolExecutor(1 if options.seconds else os.cpu_count()) as pool:
        passed = pool.map(lambda target: fuzz(options.program, work, target, options.seconds),
                          options.targets or seeds.TARGETS)
        sys.exit(not all(list(passed)))


if __name__ == "__main__":
    main()
