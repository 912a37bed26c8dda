"""The input files that the commands of support/drivers/writers.py expect."""

import pytest

from support.harness import Sonde, open_folder
from support.synthetic.perf_data import Recording
from support.targets.oprofile_demo import SLICE, build_demo, record_demo


@pytest.fixture(scope="module")
def inputs(binary):
    with open_folder() as folder:
        sonde = Sonde(binary, folder)
        (folder / "quick.c").write_text("void _exit(int);\nvoid _start(void) { _exit(0); }\n")
        sonde.compile(folder / "quick.c", "-g", "-static", "-nostartfiles")
        for command in ("calls", "branches"):
            sonde.run(command, "-o", f"{command}.data", "./quick")
        (folder / "perf.data").write_bytes(bytes(Recording()))
        build_demo(sonde)
        record_demo(sonde, 100)
        session = (folder / SLICE).parent
        session.rename(session.with_name("current"))
        yield folder
