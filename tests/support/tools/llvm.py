"""Debian keeps LLVM's tools in a folder for each version, and each release has other versions."""

import shutil
from pathlib import Path

import pytest


def llvm_tool(name):
    """The tool that goes with the default clang, or else the newest. Skips if there is none."""
    beside_clang = Path(shutil.which("clang") or "/").resolve().parent / name
    installed = sorted(Path("/usr/lib").glob(f"llvm-*/bin/{name}"), reverse=True)
    for path in beside_clang, *installed:
        if path.exists():
            return path
    return Path(shutil.which(name) or pytest.skip(f"{name} is not installed"))
