"""Links and FIFOs that another user plants in a shared folder neither redirect nor block sonde.

Every folder here is the test's own, and as open as /tmp but not sticky, so that
fs.protected_symlinks plays no part. test_record_files.py has the perf maps that are planted.
"""

import os
import shutil
import stat
import subprocess

import pytest

from support.drivers.record import under
from support.drivers.writers import CAPTURES, FILES, FOLDERS, OUT, write
from support.harness import NOBODY, Capture, need, run, samples, start


@pytest.fixture
def victim(root_sonde, inputs):
    """A folder of root's with one file, which must be as it was after the test."""
    shutil.copytree(inputs, root_sonde.folder, dirs_exist_ok=True)
    (root_sonde.folder / "demo").unlink()
    (root_sonde.folder / "demo").symlink_to(inputs / "demo")
    path = root_sonde.folder / "victim"
    path.mkdir(0o700)
    (path / "file").write_text("precious")
    os.utime(path, (1, 1))
    yield path
    assert path.stat().st_mtime == 1 and (path / "file").read_text() == "precious"


def plant(link, target, owner=NOBODY):
    link.symlink_to(target)
    os.lchown(link, owner, owner)


def assert_refused(done, name, kind="link"):
    assert done.returncode and f"{name} is a {kind} that user {NOBODY} made" in done.stderr


@pytest.mark.parametrize("command", CAPTURES + FILES + FOLDERS)
def test_no_command_writes_through_a_planted_link(root_sonde, victim, command):
    folder = root_sonde.folder
    plant(folder / "way", victim)
    assert_refused(write(root_sonde, command, "way/file", status=None), "way")
    # The owner of every link on the path is checked, even behind a link of our own.
    plant(folder / "ours", "theirs", owner=0)
    plant(folder / "theirs", "/dev/null" if command in CAPTURES else victim / "file")
    assert_refused(write(root_sonde, command, "ours", status=None), "theirs")
    if command in FILES:
        plant(folder / "dangling", victim / "new")
        assert_refused(write(root_sonde, command, "dangling", status=None), "dangling")


@pytest.mark.parametrize("command", CAPTURES)
def test_a_capture_takes_the_place_of_planted_links(root_sonde, victim, command):
    plant(root_sonde.folder / "x", victim / "file")
    plant(root_sonde.folder / "x.old", victim)
    write(root_sonde, command, "x")
    made = (root_sonde.folder / "x").lstat()
    assert made.st_mode == stat.S_IFREG | 0o600 and made.st_uid == 0
    root_sonde.run("info", "x")


@pytest.mark.parametrize(
    "command, name", [("view --no-open calls.data", "calls.html"), ("opgprof demo", "gmon.out")]
)
def test_a_default_name_is_guarded_too(root_sonde, victim, command, name):
    plant(root_sonde.folder / name, victim / "file")
    assert_refused(root_sonde.run(*command.split(), status=None), name)


def test_temporary_files_and_settings_are_guarded(root_sonde, victim):
    plant(root_sonde.folder / "way", victim)
    plant(root_sonde.folder / ".oprofile", victim)
    options = dict(env=os.environ | {"TMPDIR": "way", "HOME": str(root_sonde.folder)}, status=None)
    assert_refused(root_sonde.run("export", "-o", "x.db", "calls.data", **options), "way")
    assert_refused(root_sonde.run("opcontrol", "--session-dir=s", **options), ".oprofile")
    piped = (root_sonde.folder / "branches.data").read_bytes()
    done = root_sonde.run("branches", "-i", "-", input=piped, text=False, **options)
    assert done.returncode == 1 and b"set TMPDIR" in done.stderr


def test_a_dump_follows_no_link_that_is_planted_during_the_run(root_sonde, victim):
    out, program = root_sonde.folder / "out", root_sonde.compile("exact/served.c", "-static")
    out.mkdir()
    with root_sonde.start("calls", "-o", "out/x", program, stdin=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        plant(out / "x.1", victim / "file")
        root_sonde.run("control", pid, "dump")
        assert not (out / "x.1").is_symlink()
        out.rename(root_sonde.folder / "moved")
        plant(out, victim)
        assert_refused(root_sonde.run("control", pid, "dump", status=None), "out")


def test_a_planted_fifo_file_or_hard_link_is_refused(root_sonde, victim):
    os.mkfifo(root_sonde.folder / "fifo")
    os.chown(root_sonde.folder / "fifo", NOBODY, NOBODY)
    for command in (CAPTURES[0], FILES[0]):
        assert_refused(write(root_sonde, command, "fifo", status=None), "fifo", "FIFO")
    (root_sonde.folder / "plain").touch()
    os.chown(root_sonde.folder / "plain", NOBODY, NOBODY)
    assert_refused(write(root_sonde, FILES[0], "plain", status=None), "plain", "file")
    os.link(victim / "file", root_sonde.folder / "hard")
    assert "hard is a hard link" in write(root_sonde, FILES[0], "hard", status=1).stderr


@pytest.mark.parametrize("command", [CAPTURES[2], FILES[0], FILES[6]])
def test_a_descriptor_of_the_shell_is_appended_to(sonde, inputs, command):
    shutil.copytree(inputs, sonde.folder, dirs_exist_ok=True)
    log = sonde.folder / "log"
    log.write_text("earlier\n")
    run(["sh", "-c", f'"$0" {command.replace(OUT, "/dev/fd/7")} 7>>log', sonde.binary],
        cwd=sonde.folder)
    earlier, _, added = log.read_bytes().partition(b"\n")
    assert earlier == b"earlier" and added


FOLD = "export --format folded -o OUT calls.data"


@pytest.mark.parametrize(
    "writer, owner, mode, sudo_uid, is_followed",
    [
        ("root", 0, 0o777, None, True),
        ("root", NOBODY, 0o755, None, False),
        ("root", NOBODY, 0o1777, None, False),
        ("root", NOBODY, 0o777, NOBODY, True),
        ("root", NOBODY, 0o777, 4242, False),
        ("user", NOBODY, 0o777, None, True),
        ("user", 0, 0o777, None, True),
        ("user", 4242, 0o755, None, True),
        ("user", 4242, 0o777, 4242, False),
    ],
)
def test_whose_links_are_followed(request, victim, writer, owner, mode, sudo_uid, is_followed):
    sonde = request.getfixturevalue(f"{writer}_sonde")
    (sonde.folder / "calls.data").chmod(0o644)
    (sonde.folder / "links").mkdir()
    (sonde.folder / "links").chmod(mode)
    plant(sonde.folder / "links/up", "..", owner)
    plant(sonde.folder / "links/x", "up/result", owner)
    env = os.environ | {"SUDO_UID": str(sudo_uid or 0)}
    write(sonde, FOLD, "links/x", env=env, status=0 if is_followed else 1)
    assert (sonde.folder / "result").exists() == is_followed


@pytest.mark.parametrize("command, start_of", [(FOLD, b"quick;"), (CAPTURES[2], b"")])
def test_streams_can_still_be_written(root_sonde, victim, command, start_of):
    start_of = start_of or (root_sonde.folder / "calls.data").read_bytes()[:8]
    write(root_sonde, command, "/dev/null")
    for path in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"):
        assert write(root_sonde, command, path, text=False).stdout.startswith(start_of)
    os.mkfifo(root_sonde.folder / "fifo")
    with start(["cat", root_sonde.folder / "fifo"], text=False) as reader:
        write(root_sonde, command, "fifo")
        assert reader.stdout.read().startswith(start_of)


def test_standard_output_is_reached_from_a_user_namespace(user_sonde, victim):
    inside = under(user_sonde, "unshare", "-r")
    if run([*inside.prefix, "true"], status=None).returncode:
        pytest.skip("cannot make a user namespace")
    (inside.folder / "calls.data").chmod(0o644)
    script = '"$@" export --format folded -o /dev/stdout calls.data >result'
    under(inside, "sh", "-c", script, "sh").run()
    assert (inside.folder / "result").read_text().startswith("quick;")


def test_a_loop_of_links_is_an_error(root_sonde, victim):
    plant(root_sonde.folder / "loop", "loop", owner=0)
    assert "levels of symbolic links" in write(root_sonde, FOLD, "loop", status=1).stderr


READERS = [
    "annotate test.data",
    "annotate --output-dir copies test.data",
    "view --no-open test.data",
    "archive test.data",
    "export --format gmon -o gmon.out test.data",
]


def become_fifo(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize("name", ["program", "program.debug", "program.c"])
def test_no_reader_waits_on_a_fifo_in_place_of_a_file(sonde, name):
    (sonde.folder / "program.c").write_text("void _exit(int);\nvoid _start(void) { _exit(0); }\n")
    sonde.compile(sonde.folder / "program.c", "-g", "-static", "-nostartfiles")
    script = """objcopy --only-keep-debug program program.debug
        objcopy --strip-debug --add-gnu-debuglink=program.debug program"""
    run(["sh", "-ec", script], cwd=sonde.folder)
    sonde.run("calls", "-o", "test.data", "./program")
    become_fifo(sonde.folder / name)
    for command in READERS:
        assert sonde.run(*command.split(), status=None).returncode in (0, 1)


@pytest.mark.parametrize("name", ["program", "program.debug", "common", "program-survivor.dwo"])
def test_no_recording_waits_on_a_fifo_in_place_of_a_file(each_sonde, name):
    need("dwz")
    flags = ["-gsplit-dwarf"] if name.endswith(".dwo") else []
    program = each_sonde.compile("survivor.c", "-g", "-static", *flags, output="program")
    script = "cp program twin; dwz -m common -M $PWD/common program twin;" * (name == "common")
    script += """objcopy --only-keep-debug program program.debug
        objcopy --strip-debug --add-gnu-debuglink=program.debug program"""
    run(["sh", "-ec", script], cwd=each_sonde.folder)
    with start([*each_sonde.prefix, program], stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        become_fifo(each_sonde.folder / name)
        words = ["--engine=ptrace", "--stacks", "--max-events=9", "--save=test.data"]
        each_sonde.run("trace", *words, "-p", target.pid)
    assert samples(Capture(each_sonde, each_sonde.folder / "test.data").stacks(), "main")
