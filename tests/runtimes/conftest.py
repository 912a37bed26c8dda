"""A test that takes `python`, `java`, `node` or `go` runs once for each installation of it."""

import dataclasses

import pytest

from support.drivers.record import denying, prioritised
from support.harness import PROGRAMS, Sonde
from support.tools.runtimes import SYSTEM_PROGRAMS, installations


def pytest_generate_tests(metafunc):
    for language in SYSTEM_PROGRAMS:
        if language in metafunc.fixturenames:
            metafunc.parametrize(language, installations(language), ids=str)


@dataclasses.dataclass
class Sampler:
    sonde: Sonde
    engine: str

    def record(self, *command, flags=(), **options):
        """Records at 999 Hz with no --engine, and checks that sonde chose the expected one."""
        capture = self.sonde.record(*command, flags=["-F", "999", *flags], **options)
        assert capture.info()["engine"] == self.engine
        return capture


@pytest.fixture(params=["bpf", "perf", "ptrace"])
def sampler(request):
    """Runs the test as root, as an ordinary user, and with perf events and BPF denied."""
    engine = request.param
    sonde = request.getfixturevalue("root_sonde" if engine == "bpf" else "user_sonde")
    sonde.need_sampler(engine)
    # While sonde waits for a CPU, a stopped thread stays so, and a runtime frees its names.
    sonde = prioritised(sonde)
    if engine == "ptrace":
        sonde = denying(sonde, "perf_event_open,bpf")
    return Sampler(sonde, engine)


@pytest.fixture
def script(folder):
    """Copies a program to where every user can read it."""
    def copy(name):
        (folder / name).write_bytes((PROGRAMS / "runtimes" / name).read_bytes())
        return folder / name

    return copy
