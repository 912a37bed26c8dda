"""Writes completions: each shell's logic is in complete.SHELL, and its tables are made here."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from shlex import quote

from .commands import Command, Option, Program

ZSH_ACTIONS = {"file": "_files", "folder": "_files -/", "pid": "_pids", "other": " "}
FISH_VALUES = {"file": "-rF", "folder": "-xa '(__fish_complete_directories)'",
               "pid": "-xa '(__fish_complete_pids)'", "other": "-x"}


def fill(shell: str, tables: Iterable[str], program: Program) -> str:
    template = Path(__file__).with_name(f"complete.{shell}").read_text()
    template = template.replace("@TOOLS@", " ".join(program.tools))
    return re.sub(r"^(\t*)# @TABLES@\n", lambda at: "".join(f"{at[1]}{line}\n" for line in tables),
                  template, flags=re.M)


def joined(words: Iterable[str]) -> str:
    return quote(" ".join(words))


def bash_case(command: Command) -> Iterator[str]:
    yield f"{command.name})"
    yield f"\toptions={joined(f'--{option.name}' for option in command.options)}"
    yield f"\toperands={joined([command.operand_kind, *command.actions])}"
    yield f"\truns_target={'yes' if command.runs_target else ''}"
    for option in command.options:
        for spelling in option.spellings if option.needs_value else []:
            yield f"\tvalues[{spelling}]={joined([option.kind, *option.choices])}"
    yield "\t;;"


def for_bash(program: Program) -> dict[str, str]:
    """A file for each name, since bash-completion loads them by name when first needed."""
    names = joined(["choice", "help", *(command.name for command in program.commands)])
    tables = ["'' | help)", "\toptions='--help --version'", f"\toperands={names}", "\t;;",
              *(line for command in program.commands for line in bash_case(command))]
    return {"sonde": fill("bash", tables, program)} | {
        tool: '. "${BASH_SOURCE[0]%/*}/sonde"\n' for tool in program.tools}


def zsh_action(kind: str, choices: list[str]) -> str:
    return f"({' '.join(choices)})" if kind == "choice" else ZSH_ACTIONS[kind]


def zsh_specs(option: Option) -> Iterator[str]:
    """As _arguments takes them. A * lets an option come again, as -e may."""
    text, label = (re.sub(r"[][:\\]", r"\\\g<0>", said) for said in (option.text, option.value))
    value = f":{label}:{zsh_action(option.kind, option.choices)}" if option.value else ""
    for spelling in option.spellings:
        is_long = spelling.startswith("--")
        if option.is_value_optional:
            yield f"*{spelling}{'=-' if is_long else '-'}[{text}]:{value}"
        else:
            yield f"*{spelling}{('=' if is_long else '+') if value else ''}[{text}]{value}"


def zsh_case(command: Command) -> Iterator[str]:
    yield f"{command.name})"
    yield f"\truns_target={'yes' if command.runs_target else ''}"
    yield "\tspecs=("
    if command.operand_kind == "target":
        yield "\t\t-A '-*' '*::command:_normal'"
    elif command.operand_kind != "other":
        yield "\t\t" + quote(f"*:operand:{zsh_action(command.operand_kind, command.actions)}")
    yield from (f"\t\t{quote(spec)}" for option in command.options for spec in zsh_specs(option))
    yield "\t) ;;"


def for_zsh(program: Program) -> str:
    names = (f"\t\t{quote(f'{command.name}:{command.summary}')}" for command in program.commands)
    tables = ["'')", "\tsummaries=(", *names, "\t) ;;",
              *(line for command in program.commands for line in zsh_case(command))]
    return fill("zsh", tables, program)


def fish_lines(command: Command) -> Iterator[str]:
    valued = [word for option in command.options if option.needs_value for word in option.spellings]
    summary = quote(command.summary)
    yield f"complete -c sonde -n __sonde_wants_command -a {command.name} -d {summary}"
    yield f"set -g __sonde_valued_{command.name} {' '.join(valued)}"
    if command.runs_target:
        start = "operand" if command.operand_kind == "target" else "dashes"
        yield f"set -g __sonde_target_{command.name} {start}"
    rule = f"complete -c sonde -n '__sonde_in {command.name}'"
    if command.operand_kind == "file":
        yield f"{rule} -F"
    elif command.actions:
        yield f"{rule} -a {joined(command.actions)}"
    for option in command.options:
        words = [rule, *["-s", quote(option.letter)] * bool(option.letter), "-l", option.name]
        if option.needs_value:
            words.append(FISH_VALUES.get(option.kind) or f"-xa {joined(option.choices)}")
        yield " ".join([*words, "-d", quote(option.text)])


def for_fish(program: Program) -> dict[str, str]:
    tables = [line for command in program.commands for line in fish_lines(command)]
    return {"sonde.fish": fill("fish", tables, program)} | {
        f"{tool}.fish": f"complete -c {tool} --wraps 'sonde {tool}'\n" for tool in program.tools}
