"""Writes sonde's man pages and shell completions, from its own --help. The build runs it."""

import argparse
import shutil
from pathlib import Path

from . import completions, man
from .commands import read_program


def write_folder(folder: Path, files: dict[str, str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m scripts.manual", description=__doc__)
    for name in ("sonde", "man_folder", "bash_folder", "zsh_file", "fish_folder"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    program = read_program(paths.sonde.resolve())
    write_folder(paths.man_folder, man.pages(program))
    write_folder(paths.bash_folder, completions.for_bash(program))
    paths.zsh_file.write_text(completions.for_zsh(program))
    write_folder(paths.fish_folder, completions.for_fish(program))


main()
