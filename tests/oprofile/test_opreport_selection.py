"""Which samples OProfile's report tools select, and which application they attribute them to."""

import pytest

from support.capture_format import CALLS, KERNEL_ONLY, Builder, Code, ExactBuilder
from support.synthetic.oprofile_sessions import CYCLES, LIBU, MISSES, Slice, tool

FILL, READ, COPY = Code("fill", LIBU), Code("sys_read", "[kernel]"), Code("copy", "[kernel]")


def total(sonde, *args):
    lines = tool(sonde, "opreport", "-ln", *args).stdout.splitlines()
    return sum(int(line.split()[0]) for line in lines)


def outline(sonde, *args):
    """Each image's count and name, with a > before those that are nested."""
    lines = tool(sonde, "opreport", "-nf", *args).stdout.replace("\t", ">").splitlines()
    return [" ".join(words[:-2] + words[-1:]) for words in map(str.split, lines)]


def machine(**setup):
    """Each count is a different power of two, so a total shows which samples were selected."""
    made = Slice(**setup).ran("main", 1).ran(["main", FILL], 2, tid=11, cpu=1)
    made.ran("main", 4, pid=20, program="/bin/other").ran([FILL], 8, pid=20, program="/bin/other")
    made.ran(["main", READ, COPY], 16)
    return made.ran([COPY], 32, pid=2, program=None, root=KERNEL_ONLY)


@pytest.mark.parametrize("separate", ["", "lib,kernel"])
def test_specifications_whatever_the_separation(sonde, separate):
    machine(separate=separate).into(sonde)
    for words, expected in {
        "/opt/demo/demo": 19, "*emo": 19, "demo,other": 31, "libu.so": 10, "kallsyms": 48,
        "image:other": 12, "image-exclude:other": 51, "image-exclude:libu.*": 53,
        "lib-image:libu.so demo": 2, "lib-image-exclude:libu.so other": 4, "-x demo": 1,
        "tid:11": 2, "tgid:10,2": 51, "cpu:1": 2, "cpu:0 tgid:10 tid:all": 17,
    }.items():
        assert total(sonde, *words.split()) == expected, words


def test_the_kernel_is_attributed_and_named_as_it_was_set_up(sonde):
    machine(separate="lib", VMLINUX="none").into(sonde, "pooled")
    machine(separate="lib,kernel", VMLINUX="/boot/vmlinux").into(sonde, "named")
    assert outline(sonde, "session:pooled", "-t", 50)[0] == "48 /no-vmlinux"
    assert outline(sonde, "session:named", "/boot/vmlinux") == [
        "32 /boot/vmlinux", "16 /opt/demo/demo", "> 16 /boot/vmlinux"]
    graph = tool(sonde, "opreport", "-cn", "session:pooled", "-i", "/no-vmlinux").stdout
    assert [line.split()[::4] for line in graph.splitlines()[1:-1]] == [
        ["16", "main"], ["48", "/no-vmlinux"], ["48", "/no-vmlinux"]]
    both = tool(sonde, "opreport", "-l", "session:pooled,named").stdout
    assert " copy\n" in both and " /no-vmlinux\n" in both


def test_each_slice_has_its_own_image_filter(sonde):
    machine(IMAGE_FILTER="/bin/other").into(sonde)
    assert total(sonde) == 12
    machine(separate="", IMAGE_FILTER=f"{LIBU},/opt/demo/demo").into(sonde)
    assert total(sonde) == 12 + 11


def test_relative_paths_and_links_are_resolved(sonde):
    (sonde.folder / "real").touch()
    (sonde.folder / "link").symlink_to("real")
    made = Slice().ran("main", 1, program=f"{sonde.folder}/real")
    made.ran("main", 2, pid=11, program=f"{sonde.folder}/gone").into(sonde)
    assert [total(sonde, word) for word in ("./link", "./gone", "~/real", "./*")] == [1, 2, 1, 3]


def test_sessions_and_events(sonde):
    Slice([CYCLES, MISSES]).ran("a", 1).ran("a", 8, event=1).into(sonde)
    Slice().ran("a", 2).into(sonde, "one")
    Slice().ran("a", 4).into(sonde, "two")
    assert total(sonde, "session:one,two") == 6
    assert total(sonde, "session:*", "session-exclude:one", "count:100000") == 5
    assert total(sonde, "event:llc_misses") == 8


def test_where_the_session_directory_is(sonde):
    Slice().ran("a", 1).into(sonde, directory="stored")
    (sonde.folder / ".oprofile").mkdir()
    (sonde.folder / ".oprofile/daemonrc").write_text(f"SESSION_DIR={sonde.folder}/stored\n")
    assert total(sonde) == 1
    Slice().ran("a", 2).into(sonde)
    assert total(sonde) == 2
    assert not tool(sonde, "opreport", "--session-dir=~/stored").stderr
    assert total(sonde, "--session-dir", "stored") == 1
    Slice().ran("a", 4).into(sonde, directory="tree/var/lib/oprofile")
    assert total(sonde, "archive:tree") == 4


def test_nothing_to_show(sonde):
    Slice().into(sonde)
    Slice().ran("a").into(sonde, "saved")

    def refusal(*words):
        return tool(sonde, "opreport", "--session-dir=oprofile_data", *words, status=1).stderr

    empty = "opreport error: No sample found: Please specify a session containing \nsample data.\n"
    assert refusal() == refusal("--session-dir=absent") == empty
    assert refusal("session:svaed").endswith("has no session svaed, only current, saved\n" + empty)
    for word in ("nosuch", "event:LLC_MISSES", "tid:1"):
        assert refusal("session:saved", word) == (
            "error: no sample files found: profile specification too strict ?\n")
    assert "cannot be the name of a session" in refusal("session:../samples/saved")


def test_bad_slices_get_warnings_and_the_rest_are_shown(sonde):
    made = Slice().ran("a", 1)
    made.write("loss", kind=0, count=7)
    made.write("note", text="the moon was full")
    folder = made.into(sonde).parent
    growing = Slice().ran("a", 2)
    growing.flush()
    (folder / "growing.data").write_bytes(growing.data)
    (folder / "new.data").touch()
    (folder / "junk.data").write_text("not a capture at all")
    ExactBuilder(CALLS).save(folder / "calls.data")
    result = tool(sonde, "opreport", "-ln")
    assert result.stdout == "3        100.000  a\n"
    for text in ("7 lost records", "moon", "growing.data is cut short", "junk.data", "calls.data"):
        assert result.stderr.count(text) == 1


def test_a_capture_of_sondes_own_without_programs(sonde):
    folder = sonde.folder / "oprofile_data/samples/current"
    folder.mkdir(parents=True)
    made = Builder().sample("main", 3).sample(["main", FILL], 1)
    made.write("sample", task=made.task(), event=1, stack=made.stack("main"), waiting=True)
    made.save(folder / "sonde.data")
    assert outline(sonde) == ["4 /opt/demo/app", "> 3 /opt/demo/app", "> 1 " + LIBU]
    assert "left out 1 sample of threads that were waiting" in tool(sonde, "opreport").stderr
