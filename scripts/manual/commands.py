"""What the binary says of its commands: their --help, and the choices that their parsers take."""

import os
import re
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

# argp then wraps nothing, and puts each option's text on a line of its own.
LAYOUT = {"ARGP_HELP_FMT": "rmargin=9999,opt-doc-col=3,no-dup-args-note"}
OPTION = re.compile(r"^  (?:-(\S), |    )--([\w-]+)(?:(\[)?=(\S+?)(?(3)\]))?\n   (.*)", re.M)
LISTED = re.compile(r"^  (\S+) +(.*)", re.M)
PATH_KINDS = {"FILE": "file", "PAGE": "file", "OUT": "file", "DIR": "folder", "DIRS": "folder"}


@dataclass
class Option:
    letter: str  # or ""
    name: str
    value: str  # what the help calls it, or "" if it takes none
    is_value_optional: bool
    text: str
    choices: list[str] = field(default_factory=list)

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def needs_value(self) -> bool:
        return bool(self.value) and not self.is_value_optional

    @property
    def kind(self) -> str:
        """Of its value: choice, file, folder, pid or other."""
        if self.choices:
            return "choice"
        return "pid" if self.value.startswith("PID") else PATH_KINDS.get(self.value, "other")


@dataclass
class Help:
    """One output of --help."""

    words: list[str]  # those between `sonde` and `--help`
    usages: list[str]
    description: str
    groups: list[tuple[str, list[Option]]]  # each with its heading, or ""
    notes: list[str]  # paragraphs
    examples: list[str]

    @property
    def options(self) -> list[Option]:
        return [option for _, options in self.groups for option in options]


@dataclass
class Command:
    name: str
    summary: str
    is_tool: bool  # one of OProfile's, which is also a link to sonde
    helps: list[Help]  # its own, then those it points to, such as `sonde top FILE --help`

    @property
    def options(self) -> list[Option]:
        """Those of all its forms. Where two share a name or a letter, the first has it."""
        found: dict[str, Option] = {}
        for option in (option for help in self.helps for option in help.options):
            is_taken = any(option.letter == other.letter for other in found.values())
            found.setdefault(option.name, replace(option, letter="") if is_taken else option)
        return list(found.values())

    @property
    def operands(self) -> str:
        """All that its usage lines show besides options."""
        return " ".join(usage.partition("[OPTION...]")[2] for usage in self.helps[0].usages)

    @property
    def actions(self) -> list[str]:
        """The fixed words among its operands."""
        return re.findall(r"(?<![\w-])[a-z]+", self.operands)

    @property
    def operand_kind(self) -> str:
        """target if the first starts a command to run; otherwise choice, file or other."""
        if re.search(r"(?<!\[-- )COMMAND", self.operands):
            return "target"
        if self.actions:
            return "choice"
        return "file" if re.search(r"FILE|A B|SPECIFICATION", self.operands) else "other"

    @property
    def runs_target(self) -> bool:
        return "COMMAND" in self.operands


@dataclass
class Program:
    version: str
    help: Help
    commands: list[Command]

    @property
    def tools(self) -> list[str]:
        return [command.name for command in self.commands if command.is_tool]


def ask(binary: Path, *words: str, check: bool = True) -> str:
    done = subprocess.run([binary, *words], env=os.environ | LAYOUT, check=check, text=True,
                          timeout=60, stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout if check else done.stderr


def read_choices(binary: Path, words: list[str], option: Option) -> list[str]:
    """Offers a bad value, which gets the good ones listed. In any case --help ends the run."""
    refusal = ask(binary, *words, f"--{option.name}=?", "--help", check=False)
    listed = re.search(r" takes ((?:[\w-]+, )*[\w-]+ or [\w-]+), not '\?'", refusal)
    return re.split(", | or ", listed[1]) if listed else []


def parse_help(words: list[str], text: str) -> Help:
    opening, *paragraphs = text.rstrip().split("\n\n")
    usage = re.compile(r"^(?:Usage:|  or: ) (.*)\n", re.M)
    help = Help(words, usage.findall(opening), usage.sub("", opening), [], [], [])
    for paragraph in paragraphs:
        first, *rest = paragraph.splitlines()
        if found := OPTION.findall(paragraph):
            options = [Option(letter, name, value, bool(bracket), said)
                       for letter, name, bracket, value, said in found]
            heading = "" if first.startswith("  ") else first.strip(" :")
            if len(paragraph.splitlines()) != 2 * len(options) + bool(heading):
                raise ValueError(f"cannot read these options of sonde {words[0]}:\n{paragraph}")
            help.groups.append((heading, options))
        elif first.startswith("Example"):
            help.examples = [line.strip() for line in rest]
        else:
            help.notes.append(paragraph)
    return help


def read_help(binary: Path, words: list[str]) -> Help:
    help = parse_help(words, ask(binary, *words, "--help"))
    for option in help.options:
        if option.value and option.kind == "other":
            option.choices = read_choices(binary, words, option)
    return help


def read_command(binary: Path, name: str, summary: str, is_tool: bool) -> Command:
    own = read_help(binary, [name])
    text = " ".join([own.description, *(option.text for option in own.options)])
    others = re.findall(rf"`sonde ({name} [^`]+) --help`", text)
    return Command(name, summary, is_tool, [own, *(read_help(binary, o.split()) for o in others)])


def read_program(binary: Path) -> Program:
    help = parse_help([], ask(binary, "--help"))
    native, tools, *help.notes = help.notes
    commands = [read_command(binary, name, summary, paragraph is tools)
                for paragraph in (native, tools) for name, summary in LISTED.findall(paragraph)]
    return Program(ask(binary, "--version").strip(), help, commands)
