"""oparchive: what it copies is enough once the originals are gone, and it keeps to its folder."""

import os
import shutil

import pytest

from support.capture_format import Code
from support.harness import need, run
from support.synthetic.oprofile_sessions import Slice, tool
from support.targets.oprofile_demo import SLICE, assert_known_split, build_demo, record_demo, totals

SAMPLES = "var/lib/oprofile/samples"
ARCHIVE = "oparchive", "-o", "saved", "session:first"
# Without the libraries, whose debug files are slow to copy.
SMALL = *ARCHIVE, "-x", "./demo"


def copy_of(sonde, path):
    return sonde.folder / "saved" / str(sonde.folder / path).lstrip("/")


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_an_archive_is_enough_once_the_originals_are_gone(demo):
    commands = ("opreport", "-l"), ("opannotate", "-sa", "-i", "heavy,light"), ("opannotate", "-s")

    def outputs(*words):
        results = [tool(demo, *command, "session:first", "./demo", *words) for command in commands]
        assert not any("demo could not" in result.stderr for result in results)
        return [result.stdout.split("Interpretation")[-1] for result in results]

    before = outputs()
    assert tool(demo, *ARCHIVE).stdout == ""
    assert any(path.name.startswith("libc") for path in files(demo.folder / "saved"))
    (demo.folder / "demo").unlink()
    shutil.rmtree(demo.folder / "oprofile_data")
    (demo.folder / "saved").rename(demo.folder / "moved")
    assert outputs("archive:moved") == before
    assert "heavy" in before[0]
    assert_known_split(totals(before[1]))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_separate_debug_files_come_along(sonde, build_id):
    need("objcopy")
    build_demo(sonde, f"-Wl,--build-id={build_id}")
    run(["objcopy", "--only-keep-debug", "demo", "demo.debug"], cwd=sonde.folder)
    run(["objcopy", "--strip-all", "--add-gnu-debuglink=demo.debug", "demo"], cwd=sonde.folder)
    record_demo(sonde, 100)
    tool(sonde, *SMALL)
    assert copy_of(sonde, "demo.debug").read_bytes() == (sonde.folder / "demo.debug").read_bytes()
    for name in "demo", "demo.debug":
        (sonde.folder / name).unlink()
    listing = tool(sonde, "opannotate", "-sa", "archive:saved", "session:first", "-i", "heavy")
    assert "state = state * state + step;" in listing.stdout


def test_listing_copies_nothing_and_libraries_can_be_left_out(demo):
    assert "/libc.so" in tool(demo, *ARCHIVE, "-l").stdout
    listed = tool(demo, *SMALL, "--list-files").stdout.splitlines()
    assert listed == [str(demo.folder / SLICE), str(demo.folder / "demo")]
    assert not (demo.folder / "saved").exists()


def test_copies_are_private(each_sonde):
    path = Slice().ran("main").into(each_sonde, "first")
    assert "could not be found" in tool(each_sonde, *ARCHIVE).stderr
    copy = each_sonde.folder / "saved" / SAMPLES / "first" / path.name
    assert copy.read_bytes() == path.read_bytes()
    assert (copy.stat().st_mode & 0o777, copy.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_rebuilt_binary_is_not_copied(demo):
    build_demo(demo, "-O1")
    assert "was rebuilt since the recording" in tool(demo, *SMALL).stderr
    assert files(demo.folder / "saved") == [demo.folder / "saved" / SAMPLES / "first/a.data"]


def test_two_builds_can_share_an_archive(demo):
    write = copy_of(demo, "demo")
    write.parent.mkdir(parents=True)
    shutil.copy(demo.compile("three_to_one.c", "-O1"), write)
    other = write.read_bytes()
    tool(demo, *SMALL)
    (demo.folder / "demo").unlink()
    listing = tool(demo, "opannotate", "-a", "archive:saved", "session:first", "-i", "heavy").stdout
    assert write.read_bytes() == other and "not available" not in listing


def test_xml_takes_the_code_from_an_archive_of_two_builds(demo):
    def code(*words):
        xml = tool(demo, "opreport", "-Xd", "session:first", "-i", "heavy", *words).stdout
        return xml[xml.index("<bytestable>"):]

    before, other = code(), copy_of(demo, "demo")
    other.parent.mkdir(parents=True)
    shutil.copy(demo.compile("three_to_one.c", "-O1"), other)
    tool(demo, *SMALL)
    (demo.folder / "demo").unlink()
    assert code("archive:saved") == before


def test_a_slice_may_grow_but_is_never_replaced(sonde):
    path = Slice().ran("main").into(sonde, "first")
    whole, copy = path.read_bytes(), sonde.folder / "saved" / SAMPLES / "first" / path.name
    copy.parent.mkdir(parents=True)
    copy.write_bytes(whole[:20])
    tool(sonde, *ARCHIVE)
    assert copy.read_bytes() == whole
    Slice().ran("other").save(path)
    assert "will not overwrite" in tool(sonde, *ARCHIVE, status=1).stderr
    assert copy.read_bytes() == whole
    path.rename(path.with_name("later.data"))
    assert "had other samples in session first" in tool(sonde, *ARCHIVE).stderr


def test_nothing_is_written_outside_the_folder(sonde):
    program = sonde.compile("three_to_one.c", "-Wl,--build-id=0xabcd1234", output="a\nb")
    climbing = f"/../../../..{program}"
    Slice().ran([Code("main", f"{climbing}#abcd1234")], program=climbing).into(sonde, "first")
    assert tool(sonde, *ARCHIVE, "-l").stdout.endswith("/a\\x0ab\n")
    tool(sonde, *ARCHIVE)
    assert copy_of(sonde, "a\nb").read_bytes() == program.read_bytes()

    shutil.rmtree(sonde.folder / "saved/var")
    (sonde.folder / "outside").mkdir()
    (sonde.folder / "saved/var").symlink_to("../outside")
    assert "cannot write saved/var/" in tool(sonde, *ARCHIVE, status=1).stderr
    assert os.listdir(sonde.folder / "outside") == []


def test_the_folder_is_required(sonde):
    assert "--output-directory" in tool(sonde, "oparchive", status=1).stderr
