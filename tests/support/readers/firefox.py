"""Exports for the Firefox Profiler, and reads the result directly or with its own command."""

import json
import os
import shlex

import pytest

from support.harness import need, run
from support.tools.npm import npm_file

# The viewer's command starts a daemon. These namespaces keep it offline and end it with the test.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]


def export(sonde, *words):
    sonde.run("export", "-o", "out.firefox.json", *words)
    profile = json.loads((sonde.folder / "out.firefox.json").read_text())
    tables = [table for table in profile["shared"].values() if isinstance(table, dict)]
    tables += [thread[name] for thread in profile["threads"] for name in ("samples", "markers")]
    for table in tables:
        assert {len(each) for each in table.values() if isinstance(each, list)} == {table["length"]}
    return profile


def ask_viewer(sonde, *questions):
    """The answers to these commands about the last export."""
    need("node", "unshare")
    viewer = shlex.quote(str(npm_file("@firefox-devtools/profiler-cli/dist/profiler-cli.js")))
    if refusal := run([*ISOLATED, "true"], status=None).stderr:
        pytest.skip(refusal)
    # `load` gives its daemon half a second to start, which a busy machine misses.
    script = [f'node {viewer} --daemon "$PWD/out.firefox.json" --session test &',
              "until [ -e sessions/test.json ]; do kill -0 $!; sleep 0.05; done",
              f"ask() {{ node {viewer} \"$@\" --session test --json; }}",
              f"until ask {questions[0]} > 0.json; do kill -0 $!; sleep 0.2; done"]
    script += [f"ask {words} > {i}.json" for i, words in enumerate(questions) if i]
    run([*ISOLATED, "sh", "-ec", "\n".join(script)], cwd=sonde.folder,
        env=os.environ | {"PROFILER_CLI_SESSION_DIR": str(sonde.folder / "sessions")})
    return [json.loads((sonde.folder / f"{i}.json").read_text()) for i in range(len(questions))]


def totals(answer):
    return {function["name"]: function["totalSamples"] for function in answer["functions"]}


def name_of(profile, frame):
    shared = profile["shared"]
    return shared["stringArray"][shared["funcTable"]["name"][shared["frameTable"]["func"][frame]]]


def stack_text(profile, stack):
    table, names = profile["shared"]["stackTable"], []
    while stack is not None:
        names.append(name_of(profile, table["frame"][stack]))
        stack = table["prefix"][stack]
    return ";".join(reversed(names))


def rows(profile, thread):
    samples = thread["samples"]
    return [(stack_text(profile, stack), time, weight)
            for stack, time, weight in zip(samples["stack"], samples["time"], samples["weight"])]
