"""The package and the tarball, which `make test-install` builds before it runs these tests."""

import pytest

from support.harness import BINARY


def made(pattern):
    found = sorted(BINARY.parent.glob(pattern), key=lambda path: path.stat().st_mtime)
    if not found:
        pytest.fail(f"{BINARY.parent / pattern} is missing: run `make test-install`")
    return found[-1]


@pytest.fixture(scope="session")
def deb():
    return made("deb/sonde_*.deb")


@pytest.fixture(scope="session")
def tarball():
    return made("sonde-*.tar.xz")
