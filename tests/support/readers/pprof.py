"""Exports for pprof, and reads the result with `go tool pprof`."""

import re

from support.harness import need, run


def export(sonde, *options):
    need("go")
    return sonde.run("export", "-o", "out.pb.gz", *options)


def pprof(sonde, *options):
    result = run(["go", "tool", "pprof", *options, "out.pb.gz"], cwd=sonde.folder)
    assert result.stderr in ("", "Main binary filename not available.\n")
    return result.stdout


def top(sonde, *options, column="flat"):
    text = pprof(sonde, "-top", "-nodefraction=0", *options)
    rows = re.finditer(r"(?m)^ *(?P<flat>\d+)\w* +\S+% +\S+% +(?P<cum>\d+)\w* +\S+% +(.*)$", text)
    return {row[3]: int(row[column]) for row in rows if row[column] != "0"}
