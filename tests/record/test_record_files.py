"""Code gets its own names or none, whatever happens to its file while `sonde record` runs."""

import contextlib
import os
import random
import struct

import pytest

from support.drivers.record import live, warning_notes, whole
from support.harness import NOBODY, PROGRAMS, run, samples

BUILD_IDS = pytest.mark.parametrize("build_id", ["sha1", "none"])


def build(sonde, *flags):
    """Two files with the same layout. Only `own` is ever run."""
    for name in ("own", "alt"):
        sonde.compile("record/payload.c", f"-DNAME={name}", *flags, output=name)


@contextlib.contextmanager
def host(sonde, build_id="sha1"):
    """A Python that runs the statements that it is sent, with a copy of `own` at ./plugin."""
    build(sonde, "-shared", "-fPIC", f"-Wl,--build-id={build_id}")
    script = (PROGRAMS / "record/host.py").read_text()
    # At this rate, nothing is lost while sonde is stopped.
    with live(sonde, "/usr/bin/python3", "-Sc", script, flags=["-F", "200"]) as recording:
        recording.tell("copy('own', 'plugin')")
        yield recording


@BUILD_IDS
@pytest.mark.parametrize(
    "statements",
    [
        "p = load('./plugin'); os.unlink('plugin')",
        "p = load('./plugin'); copy('alt', 'new'); os.rename('new', 'plugin')",
        "p = load(in_memory('own'))",
        "path = in_memory('own'); p = load(path); os.close(int(path.split('/')[-1]))",
    ],
    ids=["deleted", "renamed-over", "memfd", "closed-memfd"],
)
def test_a_library_that_is_gone_from_its_path_keeps_its_names(each_sonde, build_id, statements):
    with host(each_sonde, build_id) as recording:
        with recording.sonde_stopped():
            recording.tell(statements)
        recording.tell("p.entry(150)")
        stacks = recording.finish().stacks()
    assert whole(stacks, "entry", "own") > 20 and not samples(stacks, "alt")


@BUILD_IDS
@pytest.mark.parametrize(
    "replace",
    [
        "copy('alt', 'plugin')",
        "copy('alt', 'new'); os.rename('new', 'plugin')",
        "os.unlink('plugin'); copy('alt', 'plugin')",
    ],
    ids=["in-place", "renamed-over", "inode-reused"],
)
def test_a_successor_at_the_same_path_and_address_is_not_used(each_sonde, build_id, replace):
    with host(each_sonde, build_id) as recording:
        with recording.sonde_stopped():
            recording.tell("p = load('./plugin'); p.entry(50); unload(p)")
            recording.tell(f"{replace}; p = load('./plugin')")
        recording.tell("copy('own', 'other'); load('./other').entry(50)")
        capture = recording.finish()
    assert not samples(capture.stacks(), "alt")
    (note,) = warning_notes(capture)
    assert "plugin was deleted, replaced or unreadable" in note


@BUILD_IDS
def test_a_program_rewritten_in_place_between_runs_has_each_runs_names(each_sonde, build_id):
    build(each_sonde, f"-Wl,--build-id={build_id}")
    script = "cp own x; ln x a; ln x b; ./a; cat alt >x; ./b; cat own >x; ./b"
    stacks = each_sonde.record("sh", "-c", script).stacks()
    assert not samples([stack for stack in stacks if stack.comm == "a"], "alt")
    assert samples(stacks, "alt") == pytest.approx(100, rel=0.3)
    assert samples(stacks, "own") == pytest.approx(200, rel=0.3)


@BUILD_IDS
@pytest.mark.parametrize(
    "script",
    [
        "mount --bind own alt; exec $PWD/alt",
        "mkdir -p jail$PWD; cp own jail$PWD/alt; exec chroot jail $PWD/alt",
    ],
    ids=["mount", "chroot"],
)
def test_a_path_means_what_it_does_to_the_target(each_sonde, build_id, script):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if run([*each_sonde.prefix, *unshare, "true"], status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    build(each_sonde, "-static", f"-Wl,--build-id={build_id}")
    env = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
    stacks = each_sonde.record(*unshare, "sh", "-c", script, env=env).stacks()
    assert whole(stacks, "main", "own") > 70 and not samples(stacks, "alt")


@pytest.mark.parametrize(
    "statements, named",
    [
        ("write_map(code)", True),
        ("write_map(code); os.utime(MAP, (1, 1))", False),
        (f"write_map(code); os.chown(MAP, {NOBODY}, 0)", False),
        ("write_map(code, 'map'); os.symlink(os.path.abspath('map'), MAP)", False),
        ("os.mkfifo(MAP)", False),
    ],
    ids=["own", "stale", "foreign", "link", "fifo"],
)
def test_only_the_processes_own_perf_map_is_trusted(root_sonde, statements, named):
    with host(root_sonde) as recording:
        recording.tell("os.path.lexists(MAP) and os.unlink(MAP); os.symlink(MAP, 'litter')")
        try:
            with recording.sonde_stopped():
                recording.tell(f"code = generate(); {statements}")
            recording.tell("call(code, load('./plugin'))")
            stacks = recording.finish().stacks()
        finally:
            os.unlink(os.readlink(root_sonde.folder / "litter"))
    assert whole(stacks, "own") > 12
    assert samples(stacks, "relay", "own") == (samples(stacks, "own") if named else 0)


class Elf:
    """Just enough of a 64-bit ELF file to damage it."""

    def __init__(self, path):
        self.data = bytearray(path.read_bytes())
        table, count, names = struct.unpack_from("<Q12xHH", self.data, 40)
        headers = range(table, table + 64 * count, 64)
        strings = self.extent(headers[names])[0]
        self.headers = {}
        for header in headers:
            name = strings + struct.unpack_from("<I", self.data, header)[0]
            self.headers[self.data[name:self.data.index(0, name)].decode()] = header

    def extent(self, header):
        return struct.unpack_from("<QQ", self.data, header + 24)

    def put(self, offset, layout, value):
        struct.pack_into(layout, self.data, offset, value)

    def scramble(self, section, skip=0):
        start, size = self.extent(self.headers[section])
        self.data[start + skip:start + size] = random.Random(1).randbytes(size - skip)

    def cut(self, size):
        del self.data[-size:]


DAMAGE = {
    "table-outside": ("section headers", lambda elf: elf.put(40, "<Q", 1 << 40)),
    "too-many": ("section headers", lambda elf: elf.put(60, "<H", 60000)),
    "no-names": ("section headers", lambda elf: elf.put(62, "<H", 999)),
    "cut": ("section headers", lambda elf: elf.cut(700)),
    "huge": ("section headers", lambda elf: elf.put(elf.headers[".symtab"] + 32, "<Q", 1 << 62)),
    "symbols": ("symbol table", lambda elf: elf.scramble(".symtab")),
    "link": ("symbol table", lambda elf: elf.put(elf.headers[".symtab"] + 40, "<I", 1)),
    "entries": (".eh_frame", lambda elf: elf.scramble(".eh_frame")),
    "index": (".eh_frame", lambda elf: elf.scramble(".eh_frame_hdr")),
    "rows": (".eh_frame", lambda elf: elf.scramble(".eh_frame_hdr", 12)),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_malformed_program_that_runs_gets_one_message(sonde, kind):
    part, damage = DAMAGE[kind]
    program = sonde.compile("record/payload.c")
    elf = Elf(program)
    damage(elf)
    program.write_bytes(elf.data)
    capture = sonde.record(program)
    (note,) = warning_notes(capture)
    assert note.startswith(f"{program} is malformed in its {part}")
    assert note.endswith("; rebuild or reinstall it")
    assert capture.recording.stderr.count("malformed") == 1
    stacks = capture.stacks()
    assert samples(stacks) > 70
    if part == ".eh_frame":
        assert whole(stacks, "main", "entry", "own") > 70
