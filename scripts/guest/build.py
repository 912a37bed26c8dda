"""Builds sonde against a guest's libraries, in a build directory of that guest's own."""

import subprocess
import sys
from pathlib import Path

from .machine import BOARDS
from .system import CHECKOUT, System

CROSS_FILE = """
[binaries]
c = ['{triple}-gcc', '--sysroot={root}']
ar = '{triple}-ar'
strip = '{triple}-strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '{root}'
pkg_config_libdir = ['{root}/usr/lib/{triple}/pkgconfig', '{root}/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = '{cpu}'
cpu = '{cpu}'
endian = 'little'
"""


def build(system: System) -> Path:
    """Returns the build directory. For a full system it also holds the unit tests."""
    folder = CHECKOUT / f"build-{system.name}"
    board = BOARDS[system.arch]
    options = ["-Ddebug=false"] if system.small else []
    targets = ["sonde"] if system.small else ["all", "meson-test-prereq"]
    if not (folder / "build.ninja").exists():
        cross = system.home / "cross.ini"
        cross.write_text(CROSS_FILE.format(triple=board.triple, root=system.root, cpu=board.cpu))
        subprocess.run(["meson", "setup", "--cross-file", cross, *options, folder, CHECKOUT],
                       check=True, stdout=sys.stderr)
    subprocess.run(["ninja", "--quiet", "-C", folder, *targets], check=True, stdout=sys.stderr)
    return folder
