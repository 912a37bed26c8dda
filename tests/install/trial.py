"""What every way of installing sonde must be able to do, as a user would try it in a root."""

import json

from support.harness import ROOT, Stack, samples


def stacks_of(root, command):
    """Records a command with the sonde in PATH."""
    root.sh(f"sonde record -- {command}")
    return [Stack.parse(line) for line in root.sh("sonde export --format folded").splitlines()]


def assert_profiles_sqlite(root):
    root.put(ROOT / "bench/workloads/query.sql")
    stacks = stacks_of(root, "sqlite3 :memory: <query.sql")
    assert samples(stacks, "sqlite3_step", "sqlite3VdbeExec") > 0.8 * samples(stacks) > 100
    assert sum(stack.count for stack in stacks if stack.truncated) < 0.05 * samples(stacks)
    rows = json.loads(root.sh("sonde report --format json"))["rows"]
    assert any(row["image"].startswith("libc.so") for row in rows)
    assert "sqlite3VdbeExec" in root.sh("sonde report")
    assert root.sh("opreport --version").startswith("opreport: oprofile ")
