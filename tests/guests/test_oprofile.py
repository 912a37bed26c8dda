"""OProfile's usual script, on a whole machine and in its usual folders."""

import shutil

import pytest

from support.drivers.daemon import numbered_script, splits_of_script
from support.harness import BINARY, PROGRAMS, run
from support.readers.oprofile_xml import validate

LINKS = " ".join(path.name for path in BINARY.parent.glob("op*") if path.is_symlink())


def build_demo(step):
    (step.folder / "src").mkdir()
    shutil.copy(PROGRAMS / "three_to_one.c", step.folder / "src/demo.c")
    run([step.tools["CC"], "-O2", "-g", "-DROUNDS=100", "-o", "../demo", "demo.c"],
        cwd=step.folder / "src")


@pytest.mark.guest(f"""
    for tool in {LINKS}; do ln -s sonde /usr/bin/$tool; done
    {numbered_script()}
    cp $(find ~/annotated -name demo.c) annotated
    ls /var/lib/oprofile/samples ~/.oprofile
""", on="amd64", prepare=build_demo)
def test_the_usual_script_runs_as_written(guest):
    for output, split in splits_of_script(guest.read, guest.read("annotated")).items():
        assert split == pytest.approx(0.75, abs=0.04), output
    validate(guest.read("out.10"), "opreport.xsd")
    assert "at 999 Hz" in guest.read("out.3")
    assert {"first", "oprofiled.log", "daemonrc"} <= set(guest.stdout.split())
