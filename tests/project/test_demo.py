"""What `make demo` shows a newcomer."""

import os

from support.harness import ROOT, need, run


def test_the_demo_shows_hot_functions_and_a_call_tree(sonde):
    need("sqlite3")
    sonde.need_perf_events()
    shown = run([ROOT / "scripts/demo"], env=os.environ | {"SONDE": str(sonde.binary)}).stdout
    _, table, tree = shown.split(f"$ {sonde.binary} report")
    assert "sqlite3VdbeExec" in table
    assert tree.index("sqlite3_step") < tree.index("sqlite3VdbeExec")
