"""sonde archive: one file that gives the same answers once the binaries and sources are gone."""

import os
import random
import shutil
import stat

import pytest

from support import capture_format
from support.capture_format import member_frames, members
from support.drivers.annotate import AFTER, Listing, build_loop, capture_of_lines, write_source
from support.drivers.exact import COMMANDS, follow
from support.harness import need, run

TEXT = b"int hot(void)\n{\n\treturn 2;\n}\n"


def trusting():
    """Without its binary, a source is packed only for a capture that the user trusts."""
    return {"env": os.environ | {"SONDE_TRUST_INPUT": "1"}}


def packed(archive, kind, path):
    """The member of this kind for this path, or None."""
    found = [data for name, data in members(archive).items()
             if name.startswith(kind) and name.endswith(f" {path}")]
    return found[0] if found else None


def answers(sonde, path):
    questions = ["annotate", "annotate work --all", "annotate work -sa --all", "report --all",
                 "export --format folded", "info --format json"]
    return [sonde.run(*question.split(), path).stdout for question in questions]


@pytest.mark.parametrize("command", COMMANDS)
def test_an_archive_outlives_the_files_that_it_was_made_from(sonde, folder, command):
    program = build_loop(sonde, "-static")
    capture = follow(sonde, command, program)
    before = answers(sonde, capture.path)
    said = sonde.run("archive", capture.path).stderr
    assert "1 binary" in said and "holds the whole text" in said
    archive = folder / "sonde.archive"
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    assert packed(archive, "binary", program) == program.read_bytes()
    assert capture_format.read(archive) == capture_format.read(capture.path)
    program.write_text("another program")
    shutil.rmtree(folder / "src")
    assert answers(sonde, archive) == before
    sonde.run("archive", archive, "-o", "again")
    assert members(folder / "again") == members(archive)


def test_debug_files_and_their_dwz_supplement_are_packed(sonde, folder):
    need("dwz", "objcopy")
    program, twin = (build_loop(sonde, "-static", output=name) for name in ("loop", "twin"))
    run(["dwz", "-m", folder / "common.debug", program, twin])
    run(["objcopy", "--only-keep-debug", program, folder / "loop.debug"])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={folder}/loop.debug", program])
    capture = follow(sonde, "branches", program)
    before = Listing(sonde, "work", "-sa", capture.path).output
    assert "2 debug files" in sonde.run("archive", capture.path).stderr
    for name in "loop", "loop.debug", "common.debug":
        (folder / name).unlink()
    assert Listing(sonde, "work", "-sa", "sonde.archive").output == before
    assert "mix.h:4 in mix" in before


def test_files_that_do_not_match_are_left_out_with_the_reason(sonde, folder):
    program = build_loop(sonde, "-static")
    capture = follow(sonde, "calls", program)
    os.utime(folder / "src/loop.c", (AFTER, AFTER))
    assert "loop.c is newer" in sonde.run("archive", capture.path).stderr
    listing = Listing(sonde, "work", "sonde.archive")
    assert "// loops" not in listing.output and listing["// mixes"].count
    assert "with a warning" in sonde.run("archive", "--allow-newer", capture.path).stderr
    assert "// loops" not in Listing(sonde, "work", "sonde.archive").output
    assert Listing(sonde, "work", "--allow-newer", "sonde.archive")["// loops"].count

    build_loop(sonde, "-O0")
    said = sonde.run("archive", capture.path).stderr
    assert f"left out: {program} was rebuilt" in said and "0 source files" in said
    assert "was rebuilt" in packed(folder / "sonde.archive", "binary", program)
    listing = Listing(sonde, "work", "sonde.archive")
    assert f"when the archive was made, {program} was rebuilt" in listing.header


def test_sources_can_be_left_out_and_local_ones_do_not_stand_in(sonde, folder):
    source = write_source(folder / "a.c", TEXT)
    capture_of_lines(folder, source, {3: 2})
    listed = sonde.run("archive", "--list", **trusting()).stdout
    assert f"source  {len(TEXT):11}  {source}\n" in listed
    assert not (folder / "sonde.archive").exists()
    assert "holds the whole text" not in sonde.run("archive", "--no-sources", **trusting()).stderr
    assert packed(folder / "sonde.archive", "source", source) is None
    assert f"{source} is not in the archive" in Listing(sonde, "sonde.archive").header
    assert Listing(sonde, "sonde.archive", "-d", folder)["return 2"].count == 2


def test_archives_go_through_pipes_and_a_cut_capture_stays_cut(sonde, folder):
    source = write_source(folder / "a.c", TEXT + b"\n" * 200000)
    capture = capture_of_lines(folder, source, {3: 2}).read_bytes()
    done = sonde.run("archive", "-", "-o", "-", input=capture + b"\x28\xb5", text=False,
                     **trusting())
    assert b"cut short" in done.stderr
    source.unlink()
    shown = sonde.run("annotate", "-", input=done.stdout, text=False).stdout
    assert b"return 2" in shown and b"cut short" in shown


def test_an_archive_of_an_archive_gives_each_reason_once(sonde, folder):
    capture_of_lines(folder, "a.c", {3: 2})
    sonde.run("archive")
    sonde.run("archive", "sonde.archive", "-o", "again.archive")
    assert "Warning when the archive was made, a.c is" in Listing(sonde, "again.archive").header


def test_the_capture_is_never_overwritten(sonde, folder):
    capture = capture_of_lines(folder, "a.c", {3: 2}, "x.old")
    data = capture.read_bytes()
    (folder / "x").touch()
    for output in "x.old", "x":
        assert "will not overwrite" in sonde.run("archive", capture, "-o", output, status=1).stderr
    assert "use -o out" in sonde.run("archive", capture, "out", status=2).stderr
    assert capture.read_bytes() == data


@pytest.mark.parametrize("frames", [
    member_frames("source - a.c", TEXT, size=2**60),
    member_frames("source - a.c", TEXT, size=5),
    member_frames("source - a.c", TEXT + bytes(2**24)),
], ids=["huge", "overflowing", "bomb"])
def test_a_member_that_lies_about_its_size_is_refused(sonde, folder, frames):
    capture = capture_of_lines(folder, "a.c", {3: 2})
    data = capture.read_bytes()
    capture.write_bytes(data[:20] + frames + data[20:])
    listing = Listing(sonde)
    assert "is damaged in its source - a.c" in listing.header and listing.counts() == {"3": 2}


def test_a_damaged_archive_never_shows_other_text(sonde, folder):
    capture_of_lines(folder, write_source(folder / "a.c", TEXT), {3: 2})
    sonde.run("archive", **trusting())
    data = (folder / "sonde.archive").read_bytes()
    rng = random.Random(7)
    for _ in range(60):
        at = rng.randrange(20, len(data))
        rest = bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1:]
        (folder / "bad.archive").write_bytes(data[:at] + rng.choice([b"", rest, rest]))
        done = sonde.run("annotate", "bad.archive", status=None)
        assert done.returncode in (0, 1)
        assert done.returncode or done.stdout.count("return 2;") or "a.c" in done.stdout
        assert "return" not in done.stdout.replace("return 2;", "")
