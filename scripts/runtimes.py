"""Installs releases of Python, Java, Node and Go from conda-forge, for `make test-runtimes`."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# Tests also run these as other users, who may be unable to enter a home folder.
HOME = Path(os.environ.get("SONDE_RUNTIMES_HOME", f"/var/tmp/sonde-runtimes-{os.getuid()}"))


@dataclass(frozen=True)
class Release:
    language: str
    version: str
    package: str  # as conda-forge specifies it

    @property
    def name(self) -> str:
        return f"{self.language}-{self.version}"

    @property
    def folder(self) -> Path:
        return HOME / self.name


def python(version: str) -> Release:
    return Release("python", version,
                   f"python={version.rstrip('t')}.*=*_cp{version.replace('.', '')}")


# Each list goes from the oldest release to the newest.
RELEASES = [
    [Release("python", f"3.{minor}", f"python=3.{minor}") for minor in range(8, 13)]
    + [python("3.13"), python("3.14"), python("3.15")],
    [python("3.13t"), python("3.14t")],
    [Release("java", str(major), f"openjdk={major}") for major in (11, 17, 21, 25)],
    [Release("node", str(major), f"nodejs={major}") for major in (18, 20, 22, 24, 25, 26)],
    [Release("go", f"1.{minor}", f"go-nocgo=1.{minor}") for minor in (18, 20, 22, 26)],
]


def select(words: Sequence[str]) -> list[Release]:
    """Each word is `all`, `ends` for the oldest and the newest, a language, or a release's name."""
    def is_named(release: Release, series: list[Release], word: str) -> bool:
        is_end = release in (series[0], series[-1])
        return word in ("all", release.language, release.name) or (word == "ends" and is_end)

    for word in words:
        if not any(is_named(release, series, word) for series in RELEASES for release in series):
            names = " ".join(release.name for series in RELEASES for release in series)
            sys.exit(f"there is no runtime {word}; give all, ends, a language, or one of: {names}")
    return [release for series in RELEASES for release in series
            if any(is_named(release, series, word) for word in words)]


def install(package: str, folder: Path) -> None:
    """Does nothing if the folder is complete."""
    if (folder / ".complete").exists():
        return
    if not shutil.which("micromamba"):
        sys.exit(f"micromamba is needed to install {package}; see https://mamba.readthedocs.io")
    HOME.mkdir(exist_ok=True)
    if HOME.lstat().st_uid != os.getuid():
        sys.exit(f"{HOME} is another user's; name another folder in SONDE_RUNTIMES_HOME")
    print(f"Installing {package} in {folder}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", folder,
                    "--override-channels", "--channel", "conda-forge", package],
                   check=True, stdout=subprocess.DEVNULL, umask=0o022)
    (folder / ".complete").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+", metavar="RUNTIME", help=select.__doc__)
    for release in select(parser.parse_args().words):
        install(release.package, release.folder)


if __name__ == "__main__":
    main()
