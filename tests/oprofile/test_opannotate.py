"""opannotate: its layouts, and what it does with files that are not the ones that ran."""

import os
import platform
import pty
import random
import re

import pytest

from support.capture_format import Code
from support.drivers.annotate import AFTER, write_source
from support.harness import need, run
from support.synthetic.hostile_names import HOSTILE_NAMES
from support.synthetic.oprofile_sessions import CYCLES, DEMO, MISSES, Slice, tool
from support.targets.oprofile_demo import assert_known_split, build_demo, totals

TEXT = b"unsigned mix(unsigned x)\n{\n\tx = x * 33;\n\treturn x;\n}\n"
GUTTER = re.compile(rb"[ \d.]{15}:")
TOTAL = re.compile(rb" /\* mix total: +\d+ +[\d.]+ \*/")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def at(source, line, name="mix", **more):
    return [Code(name, DEMO, offset=line, file=str(source), declared=1, line=line, **more)]


def annotate(sonde, *words, **options):
    return tool(sonde, "opannotate", *words, **options)


def inside(folder, path):
    return folder / str(path).lstrip("/")


def counted(listing):
    """The count and the text of each line that has one."""
    return [(int(n), text) for n, text in re.findall(r"(?m)^ *(\d+) [ \d.]{7} :(.*)", listing)]


@pytest.fixture
def source(sonde):
    """TEXT, with 600 and 100 samples on its lines 3 and 4, of 1,000 in all."""
    path = write_source(sonde.folder / "src/mix.c", TEXT)
    Slice().ran(at(path, 3), 600).ran(at(path, 4), 100).ran("main;fill", 300).into(sonde)
    return path


def test_the_layout_of_source(sonde, source):
    result = annotate(sonde, "--source")
    heading, rest = result.stdout.split(" */\n", 1)
    lines = heading.splitlines()
    assert lines[:7] == ["/* ", " * Command line: opannotate --source ", " * ",
                         " * Interpretation of command line:",
                         " * Output annotated source file with samples",
                         " * Output all files", " * "]
    assert lines[7].startswith(" * CPU: ") and lines[8].startswith(" * Counted CPU_CLK_UNHALTED")
    assert rest == (
        f'/* \n * Total samples for file : "{source}"\n * \n *    700 70.0000\n */\n\n\n'
        "               :unsigned mix(unsigned x) /* mix total:    700 70.0000 */\n"
        "               :{\n"
        "   600 60.0000 :\tx = x * 33;\n"
        "   100 10.0000 :\treturn x;\n"
        "               :}\n"
    )
    assert f"warning: {DEMO} could not be found.\n" in result.stderr
    assert f"no source lines are known for 300 samples in {DEMO}\n" in result.stderr


def test_events_stand_side_by_side_across_slices(sonde):
    path = write_source(sonde.folder / "mix.c", TEXT)
    Slice([CYCLES]).ran(at(path, 3), 30).ran(at(path, 4), 10).into(sonde)
    Slice([MISSES]).ran("other", 4).ran(at(path, 4), 1).into(sonde)
    listing = annotate(sonde, "-s").stdout
    assert "\n    30 75.0000     0       0   :\tx = x" in listing
    assert "\n    10 25.0000     1 20.0000   :\treturn" in listing
    assert "\n" + " " * 31 + ":{\n" in listing


def test_separated_cpus_have_columns_until_merged(sonde):
    path = write_source(sonde.folder / "mix.c", TEXT)
    Slice(separate="cpu").ran(at(path, 3), 3).ran(at(path, 3), 1, cpu=2).into(sonde)
    listing = annotate(sonde, "-s").stdout
    assert " * Samples on CPU 0\n * Samples on CPU 2\n */" in listing
    assert "\n     3 100.000     1 100.000   :\tx = x" in listing
    assert counted(annotate(sonde, "-s", "-m", "cpu").stdout) == [(4, "\tx = x * 33;")]


def test_files_and_symbols_can_be_chosen(sonde):
    paths = [write_source(sonde.folder / name, TEXT) for name in ("a.c", "b.h")]
    Slice().ran(at(paths[0], 3), 90).ran(at(paths[1], 3, "other"), 10).into(sonde)

    def files(*flags):
        listing = annotate(sonde, "-s", *flags).stdout
        return re.findall(r'file : ".*/(.*)"\n \* \n \* +\d+ (.*)', listing)

    assert files() == [("a.c", "90.0000"), ("b.h", "10.0000")]
    assert files("-t", 11) == files("--exclude-file=*.h") == [("a.c", "90.0000")]
    assert files("--include-file", "b.h") == [("b.h", "10.0000")]
    assert files("-i", "other") == files("-e", "mix") == [("b.h", "100.000")]
    listing = annotate(sonde, "-a", "-t", 11, status=1).stdout
    assert list(totals(listing)) == ["mix"] and "symbols that have at least 11%" in listing


def test_annotated_copies_show_the_known_split(demo):
    line = "--search-dirs src --source --output-dir=~/annotated session:first ./demo"
    for _ in range(2):  # the second run replaces the first one's files
        assert annotate(demo, *line.split()).stdout == ""
    copy = inside(demo.folder / "annotated", demo.folder / "src/demo.c").read_text()
    assert_known_split(totals(copy))
    assert sum(count for count, _ in counted(copy)) == sum(totals(copy).values())
    assert "step" in max(counted(copy))[1]
    original = (demo.folder / "src/demo.c").read_text().splitlines()
    assert all(ours[16:].startswith(theirs) for ours, theirs in zip(copy.splitlines(), original))
    assert copy.index("Total samples for file") < copy.index("Command line: opannotate")


def test_assembly_has_the_instructions_that_objdump_has(demo):
    need("objdump")
    listing = annotate(demo, "-a", "session:first", "./demo", "-i", "heavy,light").stdout
    assert_known_split(totals(listing))
    assert sum(count for count, _ in counted(listing)) == sum(totals(listing).values())
    assert " * Output annotated assembly listing with samples\n * \n" in listing
    assert "               :Disassembly of section .text:\n               :\n0000" in listing
    theirs = run(["objdump", "-d", "--no-show-raw-insn", demo.folder / "demo"]).stdout
    assert all(label in theirs for label in re.findall(r"(?m)^\w{16} <\w+>:", listing))
    ours = re.findall(r"(?m)^.{15}:( +\w+:\t)(.*)", listing)
    assert len(ours) > 15 and all(address in theirs for address, _ in ours)
    if platform.machine() == "x86_64":
        plain = [row for row in ours if re.match(r"j|imul|test|ret", row[1])]
        assert len(plain) > 5 and all(f"{a}{text}" in theirs for a, text in plain)


def test_source_goes_between_instructions_without_counts(demo):
    listing = annotate(demo, "-sa", "session:first", "./demo", "-i", "heavy").stdout
    assert "\n               :\t\tstate = state * state + step;\n" in listing
    assert all(re.match(r" +\w+:\t", text) for _, text in counted(listing))


@on_x86
def test_att_syntax_is_the_assemblers(sonde):
    need("gcc")
    lines = ["call   *0x8(%rax)", "jmp    *%rax", "movzbl (%rsi),%edx", "movslq %esi,%rsi",
             "nopl   (%rax)", "setae  %al", "cmovg  %rax,%rbx", "ja     401000 <f>"]
    text = "\n".join(lines).replace("401000 <f>", "f")
    (sonde.folder / "f.s").write_text(f".globl f\n.type f, @function\nf:\n{text}\n.size f, .-f\n")
    flags = "-Wl,-e,f,-Ttext=0x401000,--build-id=0xabcd1234"
    run(["gcc", "-nostdlib", "-static", flags, "-o", "f", "f.s"], cwd=sonde.folder)
    Slice().ran([Code("f", f"{sonde.folder}/f#abcd1234", 0x401000)]).into(sonde)
    assert re.findall(r":\t(.*)", annotate(sonde, "-a").stdout) == lines


@on_x86
def test_objdump_params_are_honoured_or_warned_of(demo):
    params = "-M intel,-l --show-raw-insn --visualize-jumps"
    result = annotate(demo, "-a", "session:first", "-i", "heavy", "--objdump-params", params)
    assert re.search(r":\t48 0f af \w\w +\timul   r\w+,r\w+\n", result.stdout)
    assert f":{demo.folder}/src/demo.c:11\n" in result.stdout
    ignored = re.findall(r"(\S+) in --objdump-params is ignored", result.stderr)
    assert ignored == ["--visualize-jumps"]


def test_a_rebuilt_binary_is_not_disassembled(demo):
    (demo.folder / "old").mkdir()
    (demo.folder / "demo").rename(demo.folder / "old/demo")
    build_demo(demo, "-O1")
    words = "-a", "session:first", "./demo", "-i", "heavy,light"
    result = annotate(demo, *words, status=1)
    assert "demo was rebuilt since the recording" in result.stderr
    assert {text.split("\t")[1] for _, text in counted(result.stdout)} == {"(code not available)"}
    assert_known_split(totals(result.stdout))
    found = annotate(demo, *words, "-p", "old")
    assert "rebuilt" not in found.stderr and "not available" not in found.stdout


def test_a_source_that_is_missing_or_newer_is_not_annotated(sonde, source):
    os.utime(source, (AFTER, AFTER))
    result = annotate(sonde, "-s", status=1)
    assert f"{source} is newer than the recording" in result.stderr and not result.stdout
    source.unlink()
    result = annotate(sonde, "-s", status=1)
    assert f"opannotate (warning): unable to open for reading: {source}\n" in result.stderr


def test_an_edit_within_the_session_does_not_get_the_lost_builds_samples(sonde, source):
    os.utime(source, (1700000000.5, 1700000000.5))
    result = annotate(sonde, "-s", status=1)
    assert "may have changed since" in result.stderr and "700 samples left out" in result.stderr


def test_moved_sources_are_found(sonde):
    Slice().ran(at("/build/lib/mix.c", 3), 5).into(sonde)
    write_source(sonde.folder / "here/lib/mix.c", TEXT)
    assert counted(annotate(sonde, "-s", "-b/build", "-d~/here").stdout) == [(5, "\tx = x * 33;")]


def test_copies_keep_every_byte_and_line_number(sonde):
    rng = random.Random(9)
    made, files = Slice(), {}
    for n in range(40):
        end = rng.choice([b"\n", b"\r\n", b"\r"])
        words = [b"\t", b"caf\xe9", "\u00e9".encode(), b"\x0c", b"\x1b[2J", b"\0", b" x;"]
        lines = [b"".join(rng.choices(words, k=rng.randint(1, 4))) for _ in range(6)]
        data = rng.choice([b"", b"\xef\xbb\xbf"]) + end.join([b"mix()", *lines])
        data += rng.choice([b"", end])
        path, line = write_source(sonde.folder / f"{n}.c", data), rng.randint(1, 7)
        files[path] = data, line
        made.ran(at(path, line, start=4096 * (n + 1)), n + 1)
    made.into(sonde)
    annotate(sonde, "-s", "-o", "out")
    for count, (path, (data, line)) in enumerate(files.items(), 1):
        lines = inside(sonde.folder / "out", path).read_bytes().splitlines(keepends=True)
        assert int(lines[line - 1][:6]) == count and lines[7] == b"/* \n"
        assert all(GUTTER.match(each) for each in lines[:7])
        assert TOTAL.sub(b"", b"".join(each[16:] for each in lines[:7])) in (data, data + b"\n")


def test_a_terminal_gets_escaped_source(sonde):
    path = write_source(sonde.folder / "a.c", b"mix \x1b[2J\x9b caf\xe9\r\n")
    Slice().ran(at(path, 1)).into(sonde)
    near, far = pty.openpty()
    with open(near, "rb", buffering=0) as terminal, open(far, "wb") as output:
        annotate(sonde, "-s", stdout=output)
        shown = b""
        while b"mix total" not in shown:
            shown += terminal.read(4096)
    assert b"\x1b" not in shown and rb":mix \x1b[2J\x9b caf\xe9 /*" in shown


def test_hostile_names_stay_text(sonde):
    made = Slice()
    for n, name in enumerate(HOSTILE_NAMES):
        made.ran(at(write_source(sonde.folder / f"{name}.c", b"{}\n"), 1, name), n + 1)
    made.into(sonde)
    for flag, status in ("-s", 0), ("-a", 1):
        result = annotate(sonde, flag, "-e", "\x1b[1m", status=status)
        assert (result.stdout + result.stderr).replace("\n", "").replace("\t", "").isprintable()
        assert r"/* two\x0alines total:      4" in result.stdout
        assert sum(count for count, _ in counted(result.stdout)) == 55


def test_code_that_is_in_no_file_keeps_its_counts(sonde):
    made = Slice().ran([Code("clear_page", "[kernel]", 0xFFFFFFFF81000000, 8)], 3)
    made.ran([Code("LazyCompile:f", "[jit]")], 1).into(sonde)
    result = annotate(sonde, "-a", status=1)
    assert totals(result.stdout) == {"clear_page": 3, "LazyCompile:f": 1}
    assert "     3 75.0000 :ffffffff81000008:\t(code not available)\n" in result.stdout
    assert "no copy of the kernel's code" in result.stderr


def test_dots_in_a_path_do_not_lead_out_of_the_folder(sonde):
    path = write_source(sonde.folder / "mix.c", TEXT)
    Slice().ran(at(f"/../../..{path}", 3)).into(sonde)
    annotate(sonde, "-s", "-o", "out")
    assert counted(inside(sonde.folder / "out", path).read_text()) == [(1, "\tx = x * 33;")]
    assert path.read_bytes() == TEXT


@pytest.mark.parametrize("planted", ["folder link", "file link", "hard link", "root"])
def test_the_source_is_never_overwritten(sonde, source, planted):
    copy = inside(sonde.folder / "out", source)
    copy.parent.parent.mkdir(parents=True)
    if planted == "folder link":
        copy.parent.symlink_to(source.parent)
    else:
        copy.parent.mkdir()
        (copy.symlink_to if planted == "file link" else copy.hardlink_to)(source)
    result = annotate(sonde, "-s", "-o", "/" if planted == "root" else "out", status=1)
    assert "give --output-dir another folder" in result.stderr
    assert source.read_bytes() == TEXT and os.listdir(source.parent) == ["mix.c"]


@pytest.mark.parametrize("words, message", [
    ("", "you must specify at least --source or --assembly"),
    ("-a -o out", "--output-dir writes source files"),
    ("-s -b /build", "--base-dirs needs --search-dirs"),
    ("-a --include-file x", "do not go with --assembly"),
    ("-s --objdump-params=-l", "--objdump-params needs --assembly"),
    ("-s --session-dir .", "No sample found"),
])
def test_bad_usage_is_named(sonde, words, message):
    assert message in annotate(sonde, *words.split(), status=1).stderr
