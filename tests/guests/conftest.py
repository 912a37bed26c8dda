"""Tests on Debian's own kernels. Each has a shell script for a guest, and checks its results.

@pytest.mark.guest("sonde record ./work split", on="arm64 amd64", programs=["record/work.c"])
def test_there_are_samples(guest):
    assert guest.capture().info()["samples"] > 0

The script runs as root, and must succeed. It has the test's parameters as variables, and
`as_nobody COMMAND`. `on` names machines from booting.py.
"""

import json
import re
from dataclasses import dataclass

import pytest

from booting import Step, start_all
from support.harness import Capture, Sonde, need


@dataclass
class Guest:
    """The output and files of a test's script."""

    sonde: Sonde  # the host's, in the script's folder
    machine: str
    stdout: str
    stderr: str

    def read(self, name):
        return (self.sonde.folder / name).read_text()

    def json(self, name="stdout"):
        return json.loads(self.read(name))

    def capture(self, name="sonde.data"):
        return Capture(self.sonde, self.sonde.folder / name)

    def notes(self):
        """The lines of stderr before the summary of a recording."""
        said = re.split(r"^sonde: [\d,]+ samples of ", self.stderr, flags=re.MULTILINE)[0]
        return said.splitlines()


def pytest_configure(config):
    config.addinivalue_line("markers", "guest(script, on, programs, prepare): see conftest.py")


def pytest_generate_tests(metafunc):
    if mark := metafunc.definition.get_closest_marker("guest"):
        metafunc.parametrize("guest", mark.kwargs.get("on", "arm64").split(), indirect=True)


def step_of(item):
    mark, variables = item.get_closest_marker("guest"), dict(item.callspec.params)
    return Step(variables.pop("guest"), mark.args[0], variables, mark.kwargs.get("programs", ()),
                mark.kwargs.get("prepare"))


@pytest.fixture(scope="session")
def steps(request, tmp_path_factory):
    """Starts the scripts of all tests that were selected."""
    need("qemu-system-aarch64", "qemu-system-x86_64", "aarch64-linux-gnu-gcc", "fdtput", "apt-get")
    items = [item for item in request.session.items if item.get_closest_marker("guest")]
    steps = {item: step_of(item) for item in items}
    pool = start_all(list(steps.values()), tmp_path_factory.mktemp("guests"))
    yield steps
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def guest(request, steps, binary):
    step = steps[request.node]
    done = step.wait()
    print(f"The guest's files are in {step.folder}\n{done.stderr}")
    return Guest(Sonde(binary, step.folder), step.machine, done.stdout, done.stderr)
