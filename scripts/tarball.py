"""Makes BUILD/sonde-VERSION-CPU.tar.xz: a sonde that needs nothing from the system it runs on.

    bin/         the launcher (src/cli/launcher.c), and OProfile's links to it
    lib/sonde/   the program, its loader, its libraries, and the data that those read
    share/       what `make install` puts there, and the licences of all that is carried

The libraries are this machine's. dpkg tells whose they are, so it works on Debian and its kin.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

# The packages whose code is compiled into the program or the launcher.
BUILT_IN = ["libiberty-dev", "libhts-dev", "libc6-dev"]
UTF8_LOCALE = Path("/usr/lib/locale/C.utf8/LC_CTYPE")
COMMON_LICENCES = Path("/usr/share/common-licenses")
NOTICE = """\
sonde itself is under the MIT licence, in ../LICENSE. This tarball also holds code and data from
the packages of {system} that are listed below. Nothing in them was changed.

Each package's terms are in PACKAGE.copyright. Where those refer to /usr/share/common-licenses,
see common-licenses/ here. To get a package's source, run the command beside it on that system.
Debian keeps versions that have left its mirrors in its snapshot archive.

{built_in} are compiled into lib/sonde/program or bin/sonde. To link with
your own version of one, build sonde from its source. Any library in lib/sonde can be replaced.

"""


def run(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE).stdout


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def install(build: Path, top: Path) -> None:
    """Leaves out lib/, which has only the unit: that names the program by an absolute path."""
    options = json.loads(run("meson", "introspect", "--buildoptions", build))
    prefix = next(option["value"] for option in options if option["name"] == "prefix")
    with tempfile.TemporaryDirectory(dir=top) as stage:
        run("meson", "install", "-C", build, "--no-rebuild", "--quiet", "--destdir", stage)
        for folder in ("bin", "share"):
            Path(stage + prefix, folder).rename(top / folder)


def libraries(program: Path) -> dict[str, Path]:
    """Each file that the program may load, by its name in lib/sonde."""
    loader = re.findall(r"interpreter: (.*)\]", run("env", "LC_ALL=C", "readelf", "-l", program))[0]
    # A library that is loaded on demand shows only as a string.
    names = {name.decode() for name in
             re.findall(rb"(lib[\w+-]+\.so\.[\d.]+)\0", program.read_bytes())}
    listing = run(loader, "--preload", " ".join(sorted(names)), "--list", program)
    found = {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    if missing := names - found.keys():
        sys.exit(f"Cannot find {', '.join(sorted(missing))}. Run: scripts/packages install build")
    return found | {"sonde": Path(loader)}


def data() -> dict[str, Path]:
    """What those libraries read, likewise. A container has none, or that of other versions."""
    files = {"locale/C.utf8/LC_CTYPE": UTF8_LOCALE}
    for path in run("dpkg-query", "--listfiles", "ncurses-base").splitlines():
        if terminal := re.search(r"terminfo/./.+", path):
            files[terminal[0]] = Path(path)
    return files


def owners(files: Iterable[Path]) -> set[str]:
    # dpkg knows a file by only one of its two paths, /lib/... and /usr/lib/...
    paths = sorted({str(file.resolve()).removeprefix("/usr") for file in files})
    answer = subprocess.run(["dpkg-query", "--search", *paths, *(f"/usr{path}" for path in paths)],
                            capture_output=True, text=True).stdout
    owner = {path: package for package, path in
             re.findall(r"^([^\s,]+): (?:/usr)?(/.*)", answer, re.M)}
    if strays := [path for path in paths if path not in owner]:
        sys.exit(f"No package owns {', '.join(strays)}, so the licence is unknown.")
    return set(owner.values())


def write_licences(packages: set[str], folder: Path) -> None:
    shutil.copytree(COMMON_LICENCES, folder / "common-licenses", symlinks=True)
    notice = NOTICE.format(system=platform.freedesktop_os_release()["PRETTY_NAME"],
                           built_in=", ".join(BUILT_IN))
    shown = "${Package} ${source:Package}=${source:Version}\n"
    rows = run("dpkg-query", "--show", "--showformat", shown, *packages).splitlines()
    for package, source in map(str.split, sorted(set(rows))):
        copy(Path("/usr/share/doc", package, "copyright"), folder / f"{package}.copyright")
        notice += f"{package:24} apt-get source {source}\n"
    (folder / "README").write_text(notice)


def assemble(build: Path, top: Path) -> None:
    home = top / "lib/sonde"
    home.mkdir(parents=True)
    install(build, top)
    run("strip", "--strip-debug", "-o", home / "program", build / "sonde")
    run("strip", "-o", top / "bin/sonde", build / "launcher")
    carried = libraries(home / "program") | data()
    for name, file in carried.items():
        copy(file, home / name)
    write_licences(owners(carried.values()) | set(BUILT_IN), top / "share/doc/sonde/licences")


def pack(build: Path) -> Path:
    version = json.loads(run("meson", "introspect", "--projectinfo", build))["version"]
    name = f"sonde-{version}-{platform.machine()}"
    tarball = build / f"{name}.tar.xz"
    with tempfile.TemporaryDirectory(dir=build) as scratch:
        assemble(build, Path(scratch, name))
        run("tar", "--create", "--xz", "--sort=name", "--owner=0", "--group=0", "--numeric-owner",
            "--file", Path(scratch, "packed"), "-C", scratch, name)
        Path(scratch, "packed").replace(tarball)
    return tarball


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("build", type=Path, metavar="BUILD")
    parser.add_argument("--folder", type=Path, help="leave the files in this new folder, unpacked")
    args = parser.parse_args()
    if not shutil.which("dpkg-query"):
        sys.exit("The libraries' licences come from dpkg, so make the tarball on Debian.")
    if not (args.build / "launcher").exists():
        sys.exit(f"{args.build} has no launcher. It needs a static C library, and `make`.")
    os.umask(0o022)
    if args.folder:
        assemble(args.build.resolve(), args.folder.resolve())
    else:
        print("Made", pack(args.build.resolve()))


if __name__ == "__main__":
    main()
