"""Finds the files of the packages in package.json."""

import pytest

from support.harness import ROOT


def npm_file(name):
    """A file of a package in package.json."""
    path = ROOT / "node_modules" / name
    if not path.exists():
        pytest.skip(f"{path} is missing; `make test` installs it, if there is npm")
    return path
