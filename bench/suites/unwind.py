"""The unwinder alone, once its caches are warm."""

from statistics import median

from ..runner import Runner, output_of
from ..table import Limit, Table


def run(runner: Runner) -> list[Table]:
    lines = [output_of([runner.build / "bench/unwind"]) for _ in range(runner.rounds)]
    table = Table("Time to unwind a frame (ns, median)", limit=Limit(50), decimals=1)
    table.add("warm", median(float(line.split()[0]) for line in lines))
    return [table]
