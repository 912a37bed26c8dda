"""Checks a profile against a case's rules, which tests/cases/README.md explains."""

import dataclasses

from support.harness import ROOT, samples

CASES = ROOT / "tests/cases"
LEAST_SAMPLES = 300


def commonest(stacks):
    ranked = sorted(stacks, key=lambda stack: -stack.count)[:8]
    return "\n".join(str(dataclasses.replace(stack, frames=stack.frames[-20:])) for stack in ranked)


def judge(case, stacks):
    right = samples([stack for stack in stacks if not stack.truncated], *case["stack"])
    assert right >= LEAST_SAMPLES, commonest(stacks)
    assert right >= case["share"] * samples(stacks, case["stack"][-1]), commonest(stacks)
    assert right >= case.get("cover", 0) * samples(stacks), commonest(stacks)
