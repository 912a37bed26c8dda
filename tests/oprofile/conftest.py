"""A recorded session that the tests of one file share."""

import shutil

import pytest

from support.harness import Sonde, open_folder
from support.targets.oprofile_demo import build_demo, record_demo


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
