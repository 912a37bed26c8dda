"""A capture cannot make sonde read arbitrary local files, and exports omit filtered data."""

import base64
import gzip
import os
import re
import shutil

import pytest

from support import capture_format as cf
from support.capture_format import Builder, Code
from support.drivers.annotate import build_loop, write_source
from support.harness import NOBODY
from support.synthetic.oprofile_sessions import Slice, tool

KEY = b"-----BEGIN KEY-----\nhunter2\n-----END KEY-----\n"
# A program whose debug information names the file KEY as its source.
LIAR = 'void _exit(int);\n#line 1 KEY\nvoid _start(void) {\n_exit(0); }\n'


def unpacked(path):
    """The bytes of an export, decompressed. For a page, the bytes of its embedded data."""
    data = path.read_bytes()
    if page := re.search(rb'type="application/gzip">([^<]*)', data):
        data = base64.b64decode(page[1])
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def packed(sonde, *words):
    """Returns the files that `archive` packed. `view` must embed the key only if they have it."""
    sonde.run("archive", *words)
    sonde.run("view", "--no-open", "-o", "page.html", *words)
    files = [each for each in cf.members(sonde.folder / "sonde.archive").values()
             if isinstance(each, bytes)]
    assert (b"hunter2" in unpacked(sonde.folder / "page.html")) == (KEY in files)
    return files


def forge(sonde, capture, old, new):
    """The capture, with one path changed for another of the same length."""
    data = capture.read_bytes()
    blocks = [block.replace(bytes(old), bytes(new)) for block in cf.blocks(data[20:])]
    (sonde.folder / "forged.data").write_bytes(data[:20] + b"".join(map(cf.compress, blocks)))
    return "forged.data"


def count(sonde, program):
    sonde.run("calls", program)
    return sonde.folder / "sonde.data"


@pytest.fixture
def key(folder):
    path = write_source(folder / "secrets/key", KEY)
    path.parent.chmod(0o700)
    return path


@pytest.fixture
def liar(sonde, key):
    source = write_source(sonde.folder / "liar.c", LIAR.encode())
    return sonde.compile(source, "-g", "-static", "-nostartfiles", f'-DKEY="{key}"')


def test_a_source_that_only_the_capture_names_is_not_taken(sonde, key):
    program = build_loop(sonde, "-static")
    source, other = (sonde.folder / "src" / name for name in ("loop.c", "hush.c"))
    write_source(other, source.read_bytes() + b"// hunter2\n")
    files = packed(sonde, forge(sonde, count(sonde, program), source, other), "-d", sonde.folder)
    assert program.read_bytes() in files and (source.parent / "mix.h").read_bytes() in files
    assert other.read_bytes() not in files


@pytest.mark.parametrize("name", ["secrets/key", "link.c"])
def test_no_command_shows_a_file_for_a_binary_that_is_not_there(sonde, key, name):
    (sonde.folder / "link.c").symlink_to(key)
    code = Code("BEGIN", file=str(sonde.folder / name), declared=1, line=2)
    capture = Slice().ran([code]).into(sonde)
    assert packed(sonde, capture) == []
    for words in (("annotate", capture), ("annotate", "-o", "out", capture), ("opannotate", "-s"),
                  ("opannotate", "-s", "-o", "out")):
        done = tool(sonde, *words, status=None)
        assert "hunter2" not in done.stdout and "is not used" in " ".join(
            (done.stdout + done.stderr).split())
    assert not (sonde.folder / "out").exists()


def test_a_binary_without_a_build_id_is_taken_by_its_checksum(sonde):
    program = build_loop(sonde, "-static", "-Wl,--build-id=none")
    capture = count(sonde, program)
    files = packed(sonde)
    assert program.read_bytes() in files and (sonde.folder / "src/loop.c").read_bytes() in files
    assert "lacks" not in sonde.run("view", "--no-open").stderr
    # Its twin has the same code, lines and age, and differs in one byte of the header's padding.
    twin = program.with_name(program.name.upper())
    twin.write_bytes(program.read_bytes()[:15] + b"!" + program.read_bytes()[16:])
    shutil.copystat(program, twin)
    assert packed(sonde, forge(sonde, capture, program, twin)) == []
    assert "has changed" in sonde.run("archive", "forged.data").stderr


def test_a_binary_without_build_id_or_checksum_is_taken_only_from_a_named_folder(sonde):
    program = build_loop(sonde, "-static", "-Wl,--build-id=none")
    os.utime(program, (1, 1))
    capture = Slice().ran([Code(None, str(program))]).into(sonde)
    assert packed(sonde, capture) == []
    assert "--search-dirs" in sonde.run("view", "--no-open", capture).stderr
    climbing = f"/../{program.name}"
    made = Slice().ran([Code(None, climbing)], program=climbing).into(sonde)
    assert packed(sonde, made, "-d", sonde.folder / "src") == []
    Slice().ran([Code(None, str(program))]).into(sonde)
    assert "no build id" in tool(sonde, "oparchive", "-o", "saved").stderr
    assert not list((sonde.folder / "saved").rglob(program.name))


def test_the_binary_of_an_archive_names_no_local_file(sonde, liar):
    capture = count(sonde, liar)
    assert KEY in packed(sonde, capture)  # from our own binary, that is a source like any other
    sonde.run("archive", "--no-sources", "-o", "theirs", capture)
    liar.unlink()
    assert KEY not in packed(sonde, "theirs")
    sonde.run("view", "--no-open", "--merge", "-o", "page.html", "theirs", capture)
    assert b"hunter2" not in unpacked(sonde.folder / "page.html")


def test_the_binary_of_another_user_names_none_of_our_private_files(root_sonde, liar, key):
    os.chown(liar, NOBODY, NOBODY)
    count(root_sonde, liar)
    assert KEY not in packed(root_sonde)
    os.chown(key, NOBODY, NOBODY)
    assert KEY in packed(root_sonde)


def test_a_page_is_as_private_as_the_sources_in_it(sonde, liar, key):
    count(sonde, liar).chmod(0o644)
    key.chmod(0o600)
    sonde.run("view", "--no-open")
    assert (sonde.folder / "sonde.html").stat().st_mode & 0o777 == 0o600


HIDDEN = "/opt/hush/hushprog"


def two_programs(made):
    hush = Code("hush_function", HIDDEN, file="/src/hush.c", declared=1, line=2)
    made.ran("main;work", 3).ran([hush], 5, pid=77, program=HIDDEN).ran("main;rest", 2)
    return made


def archived(sonde):
    [path] = (sonde.folder / "saved").rglob("*.data")
    folded = sonde.run("export", path).stdout
    return sorted(folded.splitlines()), b"".join(cf.blocks(path.read_bytes()[20:]))


@pytest.mark.parametrize("words", ["demo", "image:demo", "image-exclude:*prog", "tgid:10"])
def test_oparchive_keeps_nothing_of_what_is_left_out(sonde, words):
    made = Slice(IMAGE_FILTER=f"demo,{HIDDEN}")
    made.write("note", text=f"cannot read {HIDDEN}")
    two_programs(made).into(sonde)
    Slice().ran("main", pid=77, program=HIDDEN).into(sonde)
    tool(sonde, "oparchive", "-o", "saved", words)
    stacks, records = archived(sonde)
    assert stacks == ["demo;main;rest 2", "demo;main;work 3"]
    assert b"hush" not in records and b"--fast" not in records
    reports = [tool(sonde, "opreport", "-l", each).stdout for each in (words, "archive:saved")]
    assert reports[0] == reports[1]


def test_oparchive_adds_to_an_earlier_selection(sonde):
    path = two_programs(Slice()).into(sonde)
    for _ in range(2):
        assert "had other" not in tool(sonde, "oparchive", "-o", "saved", "demo").stderr
    two_programs(Slice()).ran("main;late").save(path)
    assert "had other samples" in tool(sonde, "oparchive", "-o", "saved", "hushprog").stderr
    assert len(archived(sonde)[0]) == 3
    tool(sonde, "oparchive", "-o", "saved")
    assert len(archived(sonde)[0]) == 4


def test_oparchive_keeps_nothing_of_a_real_program_that_is_left_out(sonde):
    sonde.need_perf_events()
    program = sonde.compile("three_to_one.c", "-g", "-static")
    shutil.copy(program, sonde.folder / "hush")
    tool(sonde, "operf", "sh", "-c", f"./hush 50; {program} 50")
    tool(sonde, "oparchive", "-o", "saved", program)
    stacks, records = archived(sonde)
    assert any("heavy" in stack for stack in stacks) and b"hush" not in records
    assert not list((sonde.folder / "saved").rglob("hush"))


@pytest.mark.parametrize("filter", ["--process=10", "--function=main", "--to=3ms"])
@pytest.mark.parametrize("format", """folded svg html pprof speedscope firefox perfetto callgrind
                                      sysprof perf-script sqlite""".split())
def test_an_export_has_nothing_of_what_is_filtered_out(sonde, format, filter):
    hush = Code("hush_function", HIDDEN, file="/src/hush.c", declared=1, line=2)
    made = Builder().sample("main;work", 3)
    made.sample([hush], 5, pid=77, process="hush", program=HIDDEN).save(sonde.folder / "sonde.data")
    sonde.run("export", "--format", format, "-o", "out", filter)
    data = unpacked(sonde.folder / "out")
    assert b"work" in data and b"hush" not in data


@pytest.mark.parametrize("command, formats", [
    ("trace --engine ptrace --stacks -o /dev/null --save", "html firefox perfetto sqlite pprof"),
    ("calls -o", "html callgrind sqlite pprof"),
    ("branches -o", "html sqlite perfetto brstack"),
])
def test_exports_of_traces_and_exact_counts_omit_what_is_filtered_out(sonde, command, formats):
    for name in "hush", "work":
        text = f"""long write(int, void *, long); void _exit(int);
            void {name}_code(void) {{ write(1, "{name}", 4); _exit(0); }}"""
        source = write_source(sonde.folder / f"{name}.c", text.encode())
        sonde.compile(source, "-g", "-nostartfiles", f"-Wl,-e,{name}_code")
    (sonde.folder / "both").write_text("./hush; ./work")
    sonde.run(*command.split(), "sonde.data", "sh", "both")
    for format in formats.split():
        sonde.run("export", "--format", format, "-o", "out", "--process", "work")
        data = unpacked(sonde.folder / "out")
        assert b"work" in data and b"hush" not in data, format
