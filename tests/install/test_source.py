"""The README's commands, on a clone of the last commit, in a Debian that has only git and make."""

import ast
import os
import re
import shlex

import pytest

from roots import debian_root
from support.harness import ROOT, run
from trial import assert_profiles_sqlite

# packages.txt leaves these to the user: each is large, or would change the system.
OPTIONAL = {"java", "javac", "node", "systemd-analyze"}


@pytest.fixture(scope="module")
def clone():
    with debian_root() as root:
        run(["git", "clone", "--quiet", "--bare", f"file://{ROOT}", root.path / "srv/sonde.git"])
        root.install("--no-install-recommends", "git", "make")
        root.sh("git clone --quiet file:///srv/sonde.git")
        yield root


@pytest.fixture(scope="module")
def demo(clone):
    return clone.sh("make -C sonde demo")


def test_make_demo_installs_what_it_needs_and_shows_a_profile(demo):
    assert "sqlite3VdbeExec" in demo


def test_make_install_gives_a_sonde_that_needs_no_checkout(clone, demo):
    files = "find /usr/local ! -type d | sort"
    before = clone.sh(files)
    clone.sh("make -C sonde install; mv sonde away")
    try:
        assert_profiles_sqlite(clone)
    finally:
        clone.sh("mv away sonde")
    clone.sh("make -C sonde uninstall")
    assert clone.sh(files) == before


def test_make_test_installs_what_it_needs_and_passes(clone):
    selection = shlex.quote(os.environ.get("TEST_ARGS", ""))
    output = clone.sh(f"make -C sonde test ARGS={selection}")
    print(output[-4000:])
    assert re.search(r"^Ok: +[1-9]", output, re.M) and re.search(r"\d+ passed", output)
    assert set(re.findall(r"(\S+) is not installed", output)) <= OPTIONAL


def needed_programs(checkout):
    """The programs that tests pass to need() as literals. Only a full run finds the others."""
    for file in checkout.glob("tests/**/*.py"):
        if file.parent.name in ("guests", "install"):  # `make test` does not run these
            continue
        for call in ast.walk(ast.parse(file.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) == "need":
                yield from (arg.value for arg in call.args if isinstance(arg, ast.Constant))


def test_no_test_would_skip_for_a_package_that_is_not_listed(clone):
    programs = shlex.join(sorted(set(needed_programs(clone.path / "root/sonde"))))
    assert "valgrind" in programs
    clone.sh("sonde/scripts/packages install build test")
    missing = clone.sh(f"for each in {programs}; do command -v $each >&2 || echo $each; done")
    assert set(missing.split()) <= OPTIONAL
