"""The docs' links lead somewhere, and their commands work.

Every command of sonde's in the docs or in --help has its options checked. An example also runs,
in a folder of its page's own, unless can_run() says otherwise. If it names a file that the page has
not made, add a recipe for that file to INPUTS.
"""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from scripts.manual.commands import read_program
from support.harness import PROGRAMS, ROOT, need, run
from support.readers.documents import PAGES, anchors, examples, links, mentions, simple_commands
from support.tools.llvm import llvm_tool

# Their commands build, install or measure sonde itself, and have tests of their own.
ONLY_CHECKED = {"architecture.md", "benchmarks.md", "install.md"}
# Other programs that an example may run. The rest need root, a display or the network.
LLVM_TOOLS = {"llvm-bolt", "llvm-profgen", "perf2bolt"}
HELPERS = {"cat", "cc", "clang", "go", "gprof", "perf", "sed", "sqlite3", *LLVM_TOOLS}
# These need a terminal, cover the machine, or would reach the runs of other tests.
NEVER_RUN = {"control", "daemon", "opcontrol", "oprof_start", "top"}
# These reach beyond a command's own target and folder.
SCOPES = {"all-cpus", "cgroup", "cpu", "cpu-list", "pid", "process-list", "session", "session-dir",
          "system-wide", "thread-list", "tid"}

# For a page whose examples match the pattern: the script that makes what they expect to find.
INPUTS = {
    r"": "cp $SOURCE app.c; cc -O2 -g app.c -o app; echo all: >Makefile",
    r"\./(crashes|demo|parser|program|server)": "for name in crashes demo parser program server; "
                                                "do cp app $name; done",
    r"app\.py": "echo 'sum(range(10**6))' >app.py",
    r"big\.tar": "seq 30000 >big.tar",
    r"sonde (annotate|archive|diff|export|info|report|sql|view)":
        "sonde record -q -F 4999 ./app; for name in sonde.data.old {a,b,big,old,new}.data; "
        "do cp sonde.data $name; done",
    r"big\.db": "sonde export -o big.db",
    r"\bt\.data": "sonde trace -o /dev/null --stacks --save t.data ./app",
    r"session:first": "operf ./demo; mkdir src; cp -a oprofile_data/samples/{current,first}",
}


def page_id(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def commands(binary):
    return {command.name: command for command in read_program(binary).commands}


def invocation(words, commands):
    """The name and arguments of the command of sonde's that these words run, or None."""
    first, *rest = words[1:] if words[0] == "sudo" and words[1:] else words
    if Path(first).name == "sonde" and rest and re.fullmatch(r"[a-z_]+", rest[0]):
        return None if rest[0] == "help" else (rest[0], rest[1:])
    return (first, rest) if first in commands and commands[first].is_tool else None


def given_options(command, arguments):
    """Each option among the arguments, with its value. An unknown one is a KeyError."""
    known = {spelling: option for option in command.options for spelling in option.spellings}
    left = list(arguments)
    while left and (word := left.pop(0)) != "--":
        if not re.match(r"-.", word):
            if command.operand_kind == "target":
                return
            continue
        if word.startswith("--"):
            name, _, value = word.partition("=")
        else:
            name, value = word[:2], word[2:]
            if value and not known[name].value:
                left.insert(0, f"-{value}")
        if known[name].needs_value and not value and left:
            value = left.pop(0)
        yield known[name], value


def faults(statement, commands):
    try:
        found = filter(None, (invocation(words, commands) for words in simple_commands(statement)))
    except ValueError:  # an odd quote: it is no command
        return
    for name, arguments in found:
        try:
            for option, value in given_options(commands[name], arguments):
                if option.choices and value.islower():
                    yield from set(re.split(r"[,|]", value)) - set(option.choices)
        except KeyError as unknown:
            yield unknown.args[0]


def is_sketch(command, arguments):
    """Whether it holds a placeholder such as FILE, or lacks its target."""
    if any(re.fullmatch(r"[A-Z]+(\.\.\.)?", word) for word in arguments):
        return True
    return command.runs_target and all(word.startswith("-") for word in arguments)


def can_run(statement, commands):
    def allows(words):
        if not (found := invocation(words, commands)):
            return words[0] in HELPERS or words[0].startswith("PATH=")
        name, arguments = found
        if name in ("calls", "branches") and platform.machine() != "x86_64":
            pytest.skip("needs the translator")
        options = {option.name for option, _ in given_options(commands[name], arguments)}
        if words[0] == "sudo" or name in NEVER_RUN or options & SCOPES:
            return False
        return not is_sketch(commands[name], arguments)

    is_background = statement.partition("#")[0].rstrip().endswith("&")
    return not is_background and all(map(allows, simple_commands(statement)))


@pytest.mark.parametrize("statement, wrong", [
    ("sudo build/sonde record -qF99 --wall ./app --its-own | sonde report -", []),
    ("sonde recrod -- ./app", ["recrod"]),
    ("sonde record -qZ ./app", ["-Z"]),
    ("true && sonde report --by=colour a.data --treee", ["colour", "--treee"]),
    ("opreport -l ./demo --sort vma,size", ["size"]),
])
def test_the_check_finds_mistakes(commands, statement, wrong):
    assert list(faults(statement, commands)) == wrong


@pytest.mark.parametrize("statement", [
    "sonde record -qa", "sonde stat -C0 true", "sonde trace --cgroup=x", "operf -s", "sonde top",
    "sonde daemon start", "opcontrol --start", "sudo sonde report", "docker run x", "make test",
    "sonde report --session current", "sonde info | sonde record -p 1",
])
def test_nothing_runs_that_reaches_beyond_its_folder(commands, statement):
    assert not can_run(statement, commands)


def test_every_command_and_option_exists(commands):
    texts = {page_id(page): list(mentions(page.read_text())) for page in PAGES}
    texts["--help"] = [example for command in commands.values() for help in command.helps
                       for example in help.examples]
    assert [(source, statement, fault) for source, statements in texts.items()
            for statement in statements for fault in faults(statement, commands)] == []


def has_examples(page):
    return page.name not in ONLY_CHECKED and any(examples(page.read_text()))


@pytest.mark.parametrize("page", filter(has_examples, PAGES), ids=page_id)
def test_the_examples_run(request, commands, page):
    statements = [each for each in examples(page.read_text()) if can_run(each, commands)]
    if not statements:
        pytest.skip("its examples need root, a terminal or a running process")
    script = "\n".join(statements)
    programs = {words[0] for each in statements for words in simple_commands(each)} & HELPERS
    need("cc", "make", "xz", *programs - LLVM_TOOLS)
    llvm_path = "".join(f":{llvm_tool(name).parent}" for name in sorted(programs & LLVM_TOOLS))
    # Without counters, perf's default event can take root.
    sonde = request.getfixturevalue("root_sonde" if "perf" in programs else "user_sonde")
    sonde.need_perf_events()

    folder = sonde.folder
    (folder / "build").mkdir()
    for name in ["sonde", *(name for name, command in commands.items() if command.is_tool)]:
        (folder / "build" / name).symlink_to(sonde.binary)
    source = shutil.copy(PROGRAMS / "any_app.c", folder / "build")
    # Where there is no ./oprofile_data, OProfile's commands would look in /var/lib.
    making = ["mkdir oprofile_data", *(recipe for pattern, recipe in INPUTS.items()
                                       if re.search(pattern, script))]
    env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    env |= {"PATH": f"{folder}/build:/usr/bin:/bin{llvm_path}", "HOME": str(folder),
            "BROWSER": "true", "SOURCE": source}
    # The output goes to a file: given a pipe, `perf record` would write its data there.
    whole = "\n".join(["set -eo pipefail; exec >output", *making, "set -x", script])
    done = run([*sonde.prefix, "bash", "-c", whole], cwd=folder, env=env, status=None)
    assert done.returncode == 0, done.stderr[-2000:]
    if page.name == "first-profile.md":
        shown = (folder / "output").read_text()
        assert float(re.search(r"([\d.]+)% +9 +for .*strlen\(s\)", shown)[1]) > 50
        assert re.search(r"^faster\*? .* shout\b", shown, re.M)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=page_id)
def test_links_lead_somewhere(page):
    for link in links(page.read_text()):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / (name or page.name)
            assert target.exists(), link
            assert not anchor or anchor in anchors(target.read_text()), link


def test_every_page_can_be_reached_from_the_readme():
    reached = [PAGES[0]]
    for page in reached:
        targets = {(page.parent / link.partition("#")[0]).resolve()
                   for link in links(page.read_text())}
        reached += [other for other in PAGES if other in targets and other not in reached]
    assert set(reached) == set(PAGES)
