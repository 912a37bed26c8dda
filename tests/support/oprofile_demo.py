"""A real session of tests/programs/three_to_one.c, built as `demo` from src/demo.c."""

import re
import shutil

import pytest

from support.annotating import BEFORE, write_source
from support.harness import PROGRAMS, Sonde, open_folder

SLICE = "oprofile_data/samples/first/a.data"


def build_demo(sonde, *flags):
    source = sonde.folder / "src/demo.c"
    if not source.exists():
        write_source(source, (PROGRAMS / "three_to_one.c").read_bytes())
        assert source.stat().st_mtime == BEFORE
    return sonde.compile(source, "-g", *flags)


def record_demo(sonde, *arguments):
    (sonde.folder / SLICE).parent.mkdir(parents=True, exist_ok=True)
    return sonde.record("./demo", *arguments, flags=("-F", 4000), output=SLICE)


@pytest.fixture(scope="module")
def recorded(binary):
    """Records once for a module."""
    with open_folder() as folder, open_folder() as spare:
        sonde = Sonde(binary, folder)
        build_demo(sonde)
        record_demo(sonde, 2400)
        shutil.copytree(folder, spare, dirs_exist_ok=True)
        yield sonde, spare


@pytest.fixture
def demo(recorded):
    """sonde in the folder of that session, which is as it was after the recording."""
    sonde, spare = recorded
    for entry in sonde.folder.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    shutil.copytree(spare, sonde.folder, dirs_exist_ok=True)
    return sonde


def totals(listing):
    """The counts of the symbols in opannotate's output."""
    return {name: int(count) for name, count in re.findall(r"/\* (\S+) total: +(\d+)", listing)}


def assert_known_split(counts):
    assert counts["heavy"] / (counts["heavy"] + counts["light"]) == pytest.approx(0.75, abs=0.08)
