"""The help, and the man pages and completions that the build makes from it, in real consumers."""

import os
import pty
import re
import select
import shlex
from pathlib import Path

import pytest

from support.harness import BINARY, TIMEOUT_S, need, run, start

MADE = BINARY.parent / "scripts/manual"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")

# What is typed, and what the line is after Tab. The folder holds one.data and outer/.
COMPLETIONS = {
    "sonde rec": "sonde record",
    "sonde help ann": "sonde help annotate",
    "sonde --ver": "sonde --version",
    "sonde record --wal": "sonde record --wall",
    "sonde record --engine pt": "sonde record --engine ptrace",
    "sonde record --engine=pt": "sonde record --engine=ptrace",
    "sonde trace --engine b": "sonde trace --engine bpf",
    "sonde export -f spe": "sonde export -f speedscope",
    "sonde report --by thr": "sonde report --by thread",
    "sonde report --state=w": "sonde report --state=waiting",
    "sonde daemon resu": "sonde daemon resume",
    "sonde daemon --format json sa": "sonde daemon --format json save",
    "sonde control 12 du": "sonde control 12 dump",
    "sonde report on": "sonde report one.data",
    "sonde record -o on": "sonde record -o one.data",
    "sonde report --session-dir o": "sonde report --session-dir outer/",
    "sonde report --rows on": "sonde report --rows on",
    "sonde top on": "sonde top one.data",
    "sonde top one.data --off-c": "sonde top one.data --off-cpu",
    "sonde branches -i one.data --kind ret": "sonde branches -i one.data --kind return",
    "sonde record -- quux": "sonde record -- quuxify",
    "sonde record -F 99 quux": "sonde record -F 99 quuxify",
    "sonde record -e cycles:u --freq=99 --wal": "sonde record -e cycles:u --freq=99 --wall",
    "sonde top -- quux": "sonde top -- quuxify",
    "sonde record -- cat on": "sonde record -- cat one.data",
    "sonde record -- quuxify --wal": "sonde record -- quuxify --wal",
    "sonde record quuxify --wal": "sonde record quuxify --wal",
    "sonde opreport --callg": "sonde opreport --callgraph",
    "opreport --demangle sm": "opreport --demangle smart",
    "operf -g quux": "operf -g quuxify",
}
# These delegate to the target's own completions, which bash has only with bash-completion.
DELEGATED = {
    "sonde record -q -- quuxify pl": "sonde record -q -- quuxify plugh",
    "sonde trace -e openat quuxify pl": "sonde trace -e openat quuxify plugh",
    "sonde stat -- sonde report --tre": "sonde stat -- sonde report --tree",
}


@pytest.fixture
def made():
    rules = BINARY.parent / "build.ninja"
    if not rules.exists() or "scripts/manual/man1" not in rules.read_text():
        pytest.skip("this build makes no manual: it is sanitized, for another CPU, or installed")
    return MADE


@pytest.fixture
def commands(sonde):
    listed = sonde.run("--help").stdout.partition("Example")[0]
    return re.findall(r"^  (\w+) ", listed, re.M)


@pytest.fixture
def home(folder):
    """The options with which a shell starts in a folder of known contents."""
    for name in ("here/outer", "bin"):
        (folder / name).mkdir(parents=True)
    (folder / "here/one.data").touch()
    for name in ("quuxify", "sonde", "operf", "opreport"):
        (folder / "bin" / name).touch(0o755)
    env = {"HOME": str(folder), "PATH": f"{folder}/bin:/usr/bin:/bin", "TERM": "dumb"}
    return {"cwd": folder / "here", "env": env}


def read_until(terminal, pattern):
    seen = ""
    while not (found := re.search(pattern, seen)):
        assert select.select([terminal], [], [], TIMEOUT_S)[0], seen
        seen += os.read(terminal, 4096).decode()
    return found


def check_tab(argv, expected, home):
    """Types into a shell whose prompt is READY, and whose Ctrl-T shows the line and clears it."""
    ours, theirs = pty.openpty()
    with start(["setsid", "--ctty", "--wait", *argv], stdin=theirs, stdout=theirs, stderr=theirs,
               **home) as shell:
        try:
            read_until(ours, "READY")
            for line, completed in expected.items():
                os.write(ours, f"{line}\t\x14".encode())
                assert read_until(ours, r"<<(.*)>>")[1].strip() == completed
        finally:
            os.close(theirs)
            os.close(ours)  # hangs up on the shell
            shell.wait(TIMEOUT_S)


@pytest.mark.parametrize("has_library", [False, True])
def test_bash_completes(made, folder, home, has_library):
    need("bash", "setsid")
    if has_library and not BASH_COMPLETION.exists():
        pytest.skip("bash-completion is not installed")
    loading = f"BASH_COMPLETION_USER_DIR={made}; . {BASH_COMPLETION}"
    (folder / "rc").write_text(f"""
        {loading if has_library else f". {made}/completions/opreport"}
        complete -W plugh quuxify
        bind -x '"\\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='
        PS1=READY
    """)
    expected = COMPLETIONS | (DELEGATED if has_library else {})
    check_tab(["bash", "--rcfile", folder / "rc"], expected, home)


def test_zsh_completes(made, folder, home):
    need("zsh", "setsid")
    (folder / ".zshrc").write_text(f"""
        fpath=({made} $fpath); autoload compinit; compinit -u -D
        plugh() compadd plugh; compdef plugh quuxify
        show() {{ print "<<${{BUFFER%=}}>>"; BUFFER= }}; zle -N show; bindkey '^T' show
        PS1=READY
    """)
    check_tab(["zsh", "--no-globalrcs"], COMPLETIONS | DELEGATED, home)


def test_fish_completes(made, home):
    need("fish")
    expected = COMPLETIONS | DELEGATED
    script = [f"set fish_complete_path {made}/vendor_completions.d",
              "complete -c quuxify -fa plugh",
              *(f"complete -C {shlex.quote(line)}; echo ===" for line in expected)]
    done = run(["fish", "--no-config", "-c", "\n".join(script)], **home)
    assert done.stderr == ""
    completed = {}
    for line, offers in zip(expected, done.stdout.split("===\n")):
        before, word = line.rsplit(" ", 1)
        # fish also offers fuzzy matches.
        names = {offer.split("\t")[0] for offer in offers.splitlines() if offer.startswith(word)}
        completed[line] = f"{before} {' '.join(names) or word}"
    assert completed == expected


def test_each_command_has_a_page_with_all_its_help(made, sonde, commands):
    need("groff")
    pages = {page.stem.removeprefix("sonde-"): page for page in made.glob("man1/*.1")}
    assert set(pages) == {"sonde", *commands}
    for name, page in pages.items():
        shown = run(["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", page])
        assert shown.stderr == ""
        help = sonde.run(*[name] * (name != "sonde"), "--help").stdout
        for example in re.split(r"\nExamples?:\n", help)[1].splitlines():
            assert example.strip() in shown.stdout
        for option in re.findall(r"^  (?:-\S, |    )(--[\w-]+)", help, re.M):
            assert re.search(rf"^ +(-\S, )?{option}\b", shown.stdout, re.M), (name, option)


def test_each_help_ends_with_examples_that_fit_a_line(sonde, commands):
    for words in [[], *([name] for name in commands), ["top", "FILE"], ["branches", "-i", "FILE"]]:
        help = sonde.run(*words, "--help").stdout
        assert re.search(r"\nExamples?:\n(  \S.*\n)+$", help), words
