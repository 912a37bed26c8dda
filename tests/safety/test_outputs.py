"""No command loses a file that was there, or makes one with wider permissions than its input."""

import ctypes
import fcntl
import json
import os
import resource
import shutil
import signal
import stat
import struct
import subprocess
import time
from contextlib import ExitStack

import pytest

from support.drivers.record import under, wait_until
from support.drivers.writers import CAPTURES, FILES, FOLDERS, write
from support.harness import NOBODY, Capture, need, run

LAUNCHING = [command for command in CAPTURES + FILES if "./quick" in command]
DERIVED = [command for command in FILES if "./quick" not in command] + [
    f"export --format {name} -o OUT calls.data" for name in ("html", "svg", "pprof", "callgrind")]
FOLD = "export -o OUT calls.data"
TRACE = "trace --engine ptrace -o".split()
WAIT = "sh", "-c", "echo started; read line"


@pytest.fixture
def here(sonde, inputs):
    """sonde, in a folder with an input for every command."""
    shutil.copytree(inputs, sonde.folder, dirs_exist_ok=True)
    (sonde.folder / "demo").unlink()
    (sonde.folder / "demo").symlink_to(inputs / "demo")
    return sonde


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def set_input_mode(sonde, bits):
    for path in sonde.folder.rglob("*.data"):
        path.chmod(bits)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))


@pytest.mark.parametrize("command", CAPTURES + FILES[1:] + FOLDERS[:3])
def test_a_write_that_fails_changes_no_file(here, command):
    if command not in FOLDERS:
        (here.folder / "out").write_text("precious, and longer than the limit")
    before = contents(here.folder)
    for name in "out", "new":
        assert write(here, command, name, status=None, preexec_fn=limit_file_size).returncode
        assert contents(here.folder) == before


@pytest.mark.parametrize("command", [FOLD, FILES[0]])
def test_a_full_disk_leaves_the_old_file(root_sonde, here, command):
    need("unshare", "mount")
    (here.folder / "small").mkdir()
    mount = "mount -t tmpfs -o size=4k none small"
    if run(["unshare", "-m", *mount.split()], cwd=here.folder, status=None).returncode:
        pytest.skip("cannot mount a file system")
    script = mount + '; echo precious >small/out; "$@"; echo $?; ls -A small; cat small/out'
    inside = under(here, "unshare", "-m", "sh", "-c", script, "sh")
    done = write(inside, command, "small/out")
    assert done.stdout == "1\nout\nprecious\n" and "No space left" in done.stderr


@pytest.mark.parametrize("command", LAUNCHING)
def test_a_command_that_cannot_start_changes_no_file(here, command):
    (here.folder / "out").write_text("precious")
    before = contents(here.folder)
    for name in "out", "new":
        assert write(here, command.replace("./quick", "./absent"), name, status=None).returncode
    assert contents(here.folder) == before


def test_a_kill_changes_no_file(here):
    (here.folder / "out").write_text("precious")
    before = contents(here.folder)
    with here.start("export", "-o", "out", "-", stdin=subprocess.PIPE, text=False) as process:
        process.stdin.write(before[here.folder / "calls.data"][:30])
        process.stdin.flush()
        wait_until(lambda: not struct.unpack("i", fcntl.ioctl(process.stdin, 0x541B, bytes(4)))[0])
        process.kill()
        process.wait()
    assert contents(here.folder) == before


@pytest.mark.parametrize("command", CAPTURES + FILES)
def test_a_new_output_has_no_other_name_that_a_kill_could_leave(here, command):
    try:
        os.close(os.open(here.folder, os.O_TMPFILE | os.O_RDWR))
    except OSError:
        pytest.skip("the file system has no O_TMPFILE")
    libc, in_create = ctypes.CDLL(None), 0x100
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb") as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(here.folder), in_create) > 0
        write(here, command, "brand-new")
        created = events.read()
    assert b"brand-new" in created and b".sonde-" not in created


@pytest.mark.parametrize("command", FILES)
def test_a_capture_is_never_replaced_by_something_else(here, command):
    shutil.copy(here.folder / "calls.data", here.folder / "keep.data")
    (here.folder / "link").symlink_to("keep.data")
    before = contents(here.folder)
    for name in "keep.data", "perf.data", "link":
        done = write(here, command, name, status=1)
        assert f"will not overwrite the capture {name}; " in done.stderr
    assert contents(here.folder) == before


def test_an_earlier_capture_is_replaced_only_by_a_capture(here):
    kept = (here.folder / "calls.data").read_bytes()
    (here.folder / "x.old").write_bytes(kept)
    (here.folder / "x").write_text("notes")
    assert "would overwrite the capture x.old" in write(here, CAPTURES[2], "x", status=1).stderr
    (here.folder / "x").write_text("")
    write(here, CAPTURES[2], "x")
    assert (here.folder / "x.old").read_bytes() == kept


def test_an_output_is_never_also_an_input(here, inputs):
    before = contents(inputs)
    for name in "quick.c", "quick":
        done = here.run("view", "--no-open", "-o", inputs / name, "calls.data", status=1)
        assert "which this command reads" in done.stderr
    assert contents(inputs) == before
    assert "a file each" in here.run(*TRACE, "x", "--save", "./x", "./quick", status=1).stderr


def test_a_link_stays_and_its_file_is_replaced(here):
    (here.folder / "real").write_text("old")
    (here.folder / "link").symlink_to("real")
    write(here, FOLD, "link")
    assert (here.folder / "link").is_symlink()
    assert (here.folder / "real").read_text().startswith("quick;")


def test_a_file_in_a_read_only_folder_is_rewritten_but_a_read_only_one_is_not(here, user_sonde):
    set_input_mode(here, 0o644)
    (here.folder / "closed").mkdir()
    out = here.folder / "closed/out"
    out.write_text("a long line of earlier text" * 9)
    out.chmod(0o666)
    out.parent.chmod(0o555)
    write(user_sonde, FOLD, out)
    out.parent.chmod(0o777)
    assert out.read_text() == write(here, FOLD, "-").stdout
    out.chmod(0o444)
    assert "Permission denied" in write(user_sonde, FOLD, out, status=1).stderr


def test_a_trace_can_be_followed_and_is_private(sonde):
    log = sonde.folder / "log"
    log.write_text("earlier\n")
    with log.open() as opened_while_public:
        sonde.run(*TRACE, log, "true")
        assert opened_while_public.read() == "earlier\n" and mode(log) == 0o600
    inode = log.stat().st_ino
    with sonde.start(*TRACE, log, *WAIT, stdin=subprocess.PIPE) as process:
        wait_until(lambda: '"started' in log.read_text())
        assert log.stat().st_ino == inode
        assert "another sonde is writing" in sonde.run(*TRACE, log, "true", status=1).stderr
        process.communicate("\n")


@pytest.mark.parametrize("command", DERIVED + FOLDERS[:2])
def test_a_result_has_no_wider_permissions_than_its_capture(here, command):
    def modes(name):
        write(here, command, name)
        path = here.folder / name
        return {mode(each) for each in (path, *path.rglob("*"))}

    set_input_mode(here, 0o644)
    assert modes("public") - {0o755} == {0o644}
    set_input_mode(here, 0o600)
    assert modes("private") - {0o700} == {0o600}
    assert modes("public") - {0o755} == {0o600}


def test_every_input_and_the_old_file_limit_the_permissions(here):
    data, out = here.folder / "calls.data", here.folder / "out"
    shutil.copy(data, here.folder / "private.data")
    data.chmod(0o666)
    here.run("export", "-o", "both", data, "private.data")
    here.run("export", "-o", "piped", "-", input=data.read_bytes(), text=False)
    here.run("sql", "private.data", "VACUUM INTO 'copy'")
    out.touch(0o600)
    write(here, FOLD, out)
    assert {mode(here.folder / name) for name in ("both", "piped", "copy", "out")} == {0o600}
    write(here, FOLD, "masked", umask=0o027)
    assert mode(here.folder / "masked") == 0o640


def test_group_permission_goes_to_that_group_alone(root_sonde, here, user_sonde):
    data, other = here.folder / "calls.data", here.folder / "other.data"
    shutil.copy(data, other)
    for path, group in (data, 4242), (other, 4343):
        os.chown(path, NOBODY, group)
        path.chmod(0o640)
    write(here, FOLD, "shared")
    assert (mode(here.folder / "shared"), (here.folder / "shared").stat().st_gid) == (0o640, 4242)
    write(user_sonde, FOLD, "outsider")
    here.run("export", "-o", "two", data, other)
    assert mode(here.folder / "outsider") == mode(here.folder / "two") == 0o600
    here.folder.chmod(0o755)
    write(here, FOLD, "outsider")
    assert (here.folder / "outsider").stat().st_uid == NOBODY


@pytest.mark.parametrize("bits", [0o600, 0o640])
def test_a_default_acl_lets_nobody_else_in(root_sonde, here, user_sonde, bits):
    entries = (1, 7, -1), (2, 7, NOBODY), (4, 7, -1), (16, 7, -1), (32, 7, -1)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(here.folder, "system.posix_acl_default", acl)
    except OSError:
        pytest.skip("this file system has no ACLs")
    set_input_mode(here, bits)
    write(here, FOLD, "out")
    assert "denied" in run([*user_sonde.prefix, "cat", here.folder / "out"], status=1).stderr


RECORD = "record --engine ptrace -o x.data".split()


@pytest.mark.parametrize("exists", [False, True])
def test_of_several_recorders_on_one_file_one_runs(here, exists):
    if exists:
        shutil.copy(here.folder / "calls.data", here.folder / "x.data")
    with ExitStack() as stack:
        runs = [stack.enter_context(here.start(*RECORD, *WAIT, number, stdin=subprocess.PIPE))
                for number in range(4)]
        started = [process.stdout.readline() == "started\n" for process in runs]
        assert sum(started) == 1
        for command in CAPTURES:
            assert "another sonde is writing x.data" in write(here, command, "x.data",
                                                              status=1).stderr
        for process, has_started in zip(runs, started):
            said = process.communicate("\n" * has_started)[1]
            assert process.returncode == (not has_started)
            assert ("saved in x.data" if has_started else "another sonde is writing") in said
    assert Capture(here, "x.data").info()["command"].endswith(f" {started.index(True)}")
    assert (here.folder / "x.data.old").exists() == exists


def test_a_capture_that_is_being_written_is_not_lost_as_the_old_one(here):
    shutil.copy(here.folder / "calls.data", here.folder / "x")
    with here.start(*RECORD, "-o", "x.old", *WAIT, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until((here.folder / "x.old").exists)
        assert "is writing x.old" in write(here, CAPTURES[0], "x", status=1).stderr
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    write(here, CAPTURES[0], "x")


def test_a_capture_survives_a_command_that_cleans_its_folder(sonde):
    (sonde.folder / "build").mkdir()
    script = "until [ -e build/x.data ]; do sleep 0.01; done; rm -r build"
    done = sonde.run(*RECORD, "-o", "build/x.data", "sh", "-c", script)
    assert "saved in build/x.data" in done.stderr
    assert "rm -r build" in Capture(sonde, "build/x.data").info()["command"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_result_is_kept_beside_a_file_that_took_its_name(sonde, exists):
    if exists:
        (sonde.folder / "counts").write_text("old")
    done = sonde.run("stat", "-o", "counts", "sh", "-c", "echo theirs > new; mv new counts",
                     status=1)
    [kept] = sonde.folder.glob("counts.*")
    assert (sonde.folder / "counts").read_text() == "theirs\n"
    assert kept.name in done.stderr and "elapsed" in kept.read_text()


def test_the_wait_for_an_output_is_not_part_of_a_run(sonde):
    os.mkfifo(sonde.folder / "fifo")
    with sonde.start("stat", "--format", "json", "-o", "fifo", "true"):
        time.sleep(0.5)
        before_ns = time.monotonic_ns()
        counts = json.loads((sonde.folder / "fifo").read_text())
        assert counts["duration_ns"] <= time.monotonic_ns() - before_ns


def test_under_sudo_view_says_who_can_read_the_page(root_sonde, here):
    env = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_USER": "nobody"}
    view = ("view", "--no-open", "-o", "page.html", "calls.data")
    for bits in (0o644, 0o600):
        (here.folder / "calls.data").chmod(bits)
        assert ("sudo chown nobody" in here.run(*view, env=env).stderr) == (bits == 0o600)


def test_the_choice_of_timer_is_no_warning(sonde):
    sonde.run("record", "true")
    for words in (("export", "-o", "x.folded"), ("sql", "SELECT 1")):
        assert "cpu-clock timer" not in sonde.run(*words).stderr
