"""Exports in callgrind's format, and reads the result with callgrind_annotate."""

import re

from support.harness import need, run


def exported(sonde, *options):
    sonde.run("export", "--format", "callgrind", "-o", "callgrind.out", *options)
    return (sonde.folder / "callgrind.out").read_text()


def annotated(sonde, *options):
    """The cost of each FILE:FUNCTION."""
    need("callgrind_annotate")
    usual = ["--auto=no", "--threshold=100", "--show-percs=no"]
    result = run(["callgrind_annotate", *usual, *options, "callgrind.out"], cwd=sonde.folder)
    assert result.stderr == ""
    rows = re.findall(r"(?m)^ *([\d,]+) +(\S.*?:.*?)(?: \[[/?].*\])?$", result.stdout)
    return {name: int(cost.replace(",", "")) for cost, name in rows if cost != "0"}
