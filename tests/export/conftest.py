"""Fixtures that read a Sysprof export with libsysprof-capture."""

import collections

import pytest

from support.harness import PROGRAMS, need, open_folder, run


@pytest.fixture(scope="module")
def sysprof_reader():
    need("gcc", "pkgconf")
    flags = run(["pkgconf", "--cflags", "--libs", "sysprof-capture-4"], status=None).stdout.split()
    if not flags:
        pytest.skip("libsysprof-capture is not installed")
    with open_folder() as folder:
        run(["gcc", "-o", folder / "reader", PROGRAMS / "read_syscap.c", *flags])
        yield folder / "reader"


@pytest.fixture
def sysprof(sonde, sysprof_reader):
    def frames_by_type(*options):
        said = sonde.run("export", "-o", "out.syscap", *options).stderr
        frames = collections.defaultdict(list, said=said)
        for line in run([sysprof_reader, sonde.folder / "out.syscap"]).stdout.splitlines():
            kind, *fields = line.split("\t")
            frames[kind].append(tuple(int(field) if field.isdigit() else field for field in fields))
        return frames

    return frames_by_type
