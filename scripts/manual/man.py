"""Lays out the commands' help as man pages."""

import re
from collections.abc import Iterable, Iterator

from .commands import Command, Help, Option, Program

ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti",
                         "^": r"\(ha"})


def escape(text: str) -> str:
    """So that what is copied from a page is what a shell needs, and no line is a request."""
    return re.sub(r"^\.", r"\\&.", text.translate(ESCAPES))


def prose(text: str) -> str:
    return re.sub(r"`([^`]*)`", r"\\fB\1\\fR", escape(text))


def page_name(command: Command) -> str:
    return command.name if command.is_tool else f"sonde-{command.name}"


def entry(term: str, text: str) -> list[str]:
    return [".TP", term, prose(text)]


def option_entry(option: Option) -> list[str]:
    term = ", ".join(rf"\fB{escape(spelling)}\fR" for spelling in option.spellings)
    value = rf"=\fI{escape(option.value)}\fR" if option.value else ""
    return entry(term + (f"[{value}]" if option.is_value_optional else value), option.text)


def paragraphs(texts: Iterable[str]) -> Iterator[str]:
    """An indented line is a row of a table: a term, two spaces or more, and its meaning."""
    for index, line in enumerate(line for text in texts for line in text.splitlines()):
        if row := re.fullmatch(r"  (.+?)  +(.*)", line):
            yield from entry(rf"\fB{escape(row[1])}\fR", row[2])
        else:
            yield from [".PP"] * bool(index) + [prose(line)]


def options(help: Help) -> Iterator[str]:
    has_heading = False
    for heading, group in help.groups:
        if heading or has_heading:
            has_heading = True
            yield f".SS {escape(heading or 'Other options')}"
        for option in group:
            yield from option_entry(option)


def section(title: str, lines: Iterable[str]) -> list[str]:
    body = list(lines)
    return [f".SH {escape(title)}", *body] if body else []


def page(program: Program, name: str, summary: str, helps: list[Help], middle: list[str],
         related: Iterable[str]) -> str:
    usages = [re.sub(r"^[a-z_ ]*[a-z]", r"\\fB\g<0>\\fR", escape(u)) for u in helps[0].usages]
    examples = [escape(example) for help in helps for example in help.examples]
    lines = [
        f'.TH {escape(name.upper())} 1 "" "{program.version}" "sonde manual"',
        ".nh",
        ".ad l",
        *section("NAME", [rf"{escape(name)} \- {escape(summary[0].lower() + summary[1:])}"]),
        *section("SYNOPSIS", ["\n.br\n".join(usages)]),
        *section("DESCRIPTION", paragraphs([helps[0].description, *helps[0].notes])),
        *middle,
        *section("EXAMPLES", [".EX", *examples, ".EE"]),
        *section("SEE ALSO", [",\n".join(f".BR {escape(other)} (1)" for other in related)]),
    ]
    return "\n".join(lines) + "\n"


def command_page(program: Program, command: Command) -> str:
    own, *others = command.helps
    middle = section("OPTIONS", options(own))
    for help in others:
        middle += section(f"OPTIONS WITH {' '.join(help.words[1:])}",
                          [*paragraphs([help.description]), *options(help)])
    text = " ".join([own.description, *own.notes, *own.examples, *(o.text for o in own.options)])
    related = [page_name(other) for other in program.commands if other is not command
               and re.search(rf"\b{page_name(other).replace('-', ' ')}\b", text)]
    return page(program, page_name(command), command.summary, command.helps, middle,
                ["sonde", *related])


def main_page(program: Program) -> str:
    def listing(of_tools: bool) -> Iterator[str]:
        for command in program.commands:
            if command.is_tool == of_tools:
                yield from entry(rf"\fB{escape(page_name(command))}\fR(1)", command.summary)

    middle = section("COMMANDS", listing(False)) + section("OPROFILE COMMANDS", listing(True))
    return page(program, "sonde", program.help.description.rstrip("."), [program.help], middle,
                ["perf", "strace"])


def pages(program: Program) -> dict[str, str]:
    """The text of each page, by its file's name."""
    return {"sonde.1": main_page(program)} | {
        f"{page_name(command)}.1": command_page(program, command) for command in program.commands}
