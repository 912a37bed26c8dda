"""The unwinder alone, once its tables are warm."""

from statistics import median

from ..runner import Argv, Runner, output_of
from ..table import Limit, Table


def run(runner: Runner) -> list[Table]:
    table = Table("Time to unwind a frame (ns, median)", limit=Limit(50), decimals=1)
    for workload in runner.workloads("cpu"):
        argv: Argv = [runner.build / "bench/unwind", *workload.argv]
        lines = [output_of(argv) for _ in range(runner.rounds)]
        for column, name in enumerate([workload.name, f"{workload.name} cold"]):
            table.add(name, median(float(line.split()[column]) for line in lines))
    return [table]
