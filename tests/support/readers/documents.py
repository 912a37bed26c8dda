"""Finds the commands, links and headings in README.md and docs/."""

import re
import shlex

from support.harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n", re.M | re.S)
# A line with its continuations, or with its here-document.
STATEMENT = re.compile(r"^.*<<'(\w+)'\n(?s:.*?)^\1$|^(?:.*\\\n)*.+", re.M)


def prose(text):
    return FENCED.sub("", text)


def statements(block):
    """Splits a shell block. Each side of && is a statement, so that either can be left out."""
    for found in STATEMENT.finditer(block):
        yield from [found[0]] if found[1] else re.split(r" && ", found[0])


def examples(text):
    """What a reader would type, in order: shell blocks, and commands that fill a table's cell."""
    for part in re.finditer(rf"{FENCED.pattern}|(?<=\| )`([^`\n]+)`(?= \|)", text, re.M | re.S):
        if part[1] == "sh":
            yield from statements(part[2])
        elif part[3] and re.match(r"sonde \w+ ", part[3]):
            yield part[3].replace(r"\|", "|")


def mentions(text):
    """All that might be a command: the examples, code in a sentence, and lines after a prompt."""
    yield from examples(text)
    yield from (span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", prose(text)))
    yield from re.findall(r"^\$ (.*)", text, re.M)


def simple_commands(statement):
    """The words of each command in a statement's first line, without redirections."""
    line = statement.replace("\\\n", " ").partition("\n")[0]
    lexer = shlex.shlex(re.sub(r"\$\(.*?\)", "VALUE", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word in ("|", "||", "&&", ";", "&"):
            commands.append([])
        elif word in ("<", "<<", ">", ">>"):
            next(lexer, None)
        else:
            commands[-1].append(word)
    return [words for words in commands if words]


def links(text):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(text)))


def anchors(text):
    """The link anchors that GitHub derives from the headings."""
    titles = re.findall(r"^#+ (.*)", prose(text), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
