"""sonde daemon, and reading its sessions. Every daemon covers only a cgroup of its test's."""

import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from support import capture_format
from support.capture_format import Builder
from support.drivers.daemon import is_locked, kill
from support.drivers.record import under, wait_until, whole
from support.harness import AS_NOBODY, NOBODY, ROOT, Capture, Sonde, need, run, samples, start

FOR_EVER = 10**9


def test_samples_add_up_until_they_are_saved_or_reset(daemon):
    said = daemon.start("--slice", "1s").stderr
    assert f"records {daemon.group}" in said and "at 1000 Hz" in said
    daemon.work("first", 3000)
    daemon("pause")
    assert daemon.status()["state"] == "paused"
    daemon.work("unseen", 100)
    daemon("resume")
    daemon.work("second", 100)
    daemon("save", "one")
    daemon.work("dropped", 100)
    daemon("reset")
    daemon.work("third", 100)
    daemon("stop")
    daemon.start()
    daemon.work("fourth", 100)
    daemon("dump")

    assert daemon.programs("one") == {"first", "second"}
    assert daemon.programs() == {"third", "fourth"}
    stacks = daemon.session("one").stacks()
    assert whole(stacks, "main", "heavy") / samples(stacks, "main") == pytest.approx(0.75, abs=0.08)
    assert not daemon.session("one").info()["cut_short"]
    assert sorted(daemon.sessions()) == ["current", "one"]
    assert "already exists" in daemon("save", "one", status=1).stderr
    assert daemon.programs() == {"third", "fourth"}

    daemon("stop")
    daemon("save", "two")
    assert daemon.programs("two") == {"third", "fourth"} and daemon.status()["state"] == "stopped"
    assert "name of a log" in daemon("save", "operf.log", status=1).stderr
    assert "nothing to save" in daemon("save", "three", status=1).stderr
    assert "no daemon is running" in daemon("pause", status=1).stderr


def test_a_session_is_read_by_time_while_it_grows(daemon):
    daemon.start("--slice", "1s")
    daemon.work("early", 100)
    between = f"@{time.time():.6f}"
    daemon.work("late", 100)
    wait_until(lambda: daemon.programs() == {"early", "late"} and daemon.status()["slices"] > 1)
    info = daemon.session().info()
    assert not info["cut_short"] and any("recording goes on" in note for note in info["notes"])
    assert daemon.programs("current", "--until", between) == {"early"}
    assert daemon.programs("current", "--since", between) == {"late"}
    assert daemon.programs("current", "--since", "1h") == {"early", "late"}

    where = ("--session-dir", daemon.dir, "--session", "current")
    for command in (["report"], ["annotate", "heavy"], ["sql", "select * from functions"]):
        assert "heavy" in daemon.sonde.run(*command, *where).stdout
    said = daemon.sonde.run("report", *where, "--until", "1d", status=1).stderr
    assert "nothing from that time" in said


def test_a_kill_loses_only_what_was_not_flushed_and_the_next_daemon_starts(daemon):
    daemon.start()
    assert f"process {daemon.status()['pid']} is already" in daemon.start(status=1).stderr
    daemon.work("before", 200)
    taken = daemon.status()["samples"]
    # By the daemon's own clock, a second after it had these samples.
    due_ns = daemon.status()["recorded_ns"] + 10**9
    wait_until(lambda: daemon.status()["recorded_ns"] > due_ns)
    kill(daemon.dir)
    assert daemon.status()["state"] == "stopped"
    info = daemon.session().info()
    assert info["samples"] >= taken > 0 and info["cut_short"]

    daemon("start")
    assert daemon.status()["cgroup"] == str(daemon.group) and "1000 Hz" in daemon.status()["rates"]
    daemon.work("after", 100)
    daemon("stop")
    assert daemon.programs() == {"before", "after"}
    assert daemon.log().count("did not stop cleanly") == 1


def test_the_size_limit_drops_the_oldest_slices_and_never_a_saved_one(daemon):
    daemon.start("--max-size", "64K")
    daemon.work("kept", 100)
    daemon("save", "kept")
    daemon("pause")
    saved = daemon.sessions()["kept"]
    for day in range(1, 10):
        (daemon.dir / f"samples/current/2001010{day}T000000.000000Z.data").write_bytes(bytes(10000))
    (daemon.dir / "samples/current/mine.data").write_bytes(bytes(100000))
    daemon("resume")
    daemon("dump")
    (daemon.dir / "samples/current/mine.data").unlink()
    left = sorted(path.name[:8] for path in (daemon.dir / "samples/current").iterdir())
    assert left[:5] == [f"2001010{day}" for day in range(5, 10)]
    assert daemon.status()["bytes"] <= 64 << 10 and daemon.sessions()["kept"] == saved
    assert "dropped the oldest 4" in daemon.log()
    daemon("stop")
    newest = Capture(daemon.sonde, max((daemon.dir / "samples/current").iterdir()))
    assert any("oldest samples were dropped" in note for note in newest.info()["notes"])


def test_a_hangup_is_ignored_and_an_interrupt_completes_the_slice(daemon):
    daemon.start()
    pid = daemon.status()["pid"]
    os.kill(pid, signal.SIGHUP)
    daemon.work(rounds=100)
    assert daemon.status()["state"] == "recording"
    os.kill(pid, signal.SIGINT)
    wait_until(lambda: not is_locked(daemon.dir))
    assert daemon.programs() == {"demo"} and not daemon.session().info()["cut_short"]


def test_no_time_falls_between_slices(daemon):
    daemon.start()
    for _ in range(10):
        daemon("dump")
    daemon("stop")
    slices = [capture_format.read(path) for path in sorted(daemon.session().path.iterdir())]
    starts = [each["meta"][1]["monotonic_ns"] + each["start"][1]["delay_ns"] for each in slices]
    ends = [start + each["end"][1]["duration_ns"] for start, each in zip(starts, slices)]
    assert len(slices) == 11
    assert all(start < end for end, start in zip(ends, starts[1:]))


def test_it_notices_when_its_files_are_removed(daemon):
    daemon.start()
    shutil.rmtree(daemon.session().path)
    wait_until(lambda: daemon.status()["slices"])
    daemon.work(rounds=100)
    daemon("dump")
    assert daemon.programs() == {"demo"}
    daemon("pause")
    shutil.rmtree(daemon.dir / "samples")
    wait_until(lambda: not is_locked(daemon.dir))


def test_a_full_disk_pauses_it_until_there_is_room(daemon):
    need("unshare")
    if run(["unshare", "-m", "true"], status=None).returncode:
        pytest.skip("cannot make a mount namespace here")
    disk = daemon.sonde.folder / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=2m none disk && exec "$@"'
    words = ("daemon", "start", "--foreground", "--session-dir", disk, "-G", daemon.group, "-F4000")
    program = daemon.sonde.compile("three_to_one.c")
    with under(daemon.sonde, "unshare", "-m", "sh", "-c", mount, "sh").start(*words) as process:
        assert "started as process" in process.stderr.readline()
        daemon.dir = Path(f"/proc/{process.pid}/root{disk}")
        run(["dd", "if=/dev/zero", f"of={daemon.dir}/filler", "bs=4k"], status=1)
        with start(daemon.within(program, FOR_EVER)):
            wait_until(lambda: daemon.status()["state"] == "stalled")
        assert "No space left" in daemon.status()["trouble"]
        assert "paused until there is room" in daemon.log()
        assert daemon.status()["lost"] and "cannot record" in daemon("dump", status=1).stderr

        (daemon.dir / "filler").unlink()
        wait_until(lambda: daemon.status()["state"] == "recording")
        daemon.work("later", 100)
        daemon("dump")
        assert "later" in daemon.programs() and " resumed\n" in daemon.log()
        assert any("the disk was full" in note for note in daemon.session().info()["notes"])
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0 and "stopped, after" in process.stderr.read()


def test_a_cgroup_that_is_made_anew_is_followed(daemon):
    daemon.start()
    daemon.group.rmdir()
    wait_until(lambda: daemon.status()["state"] == "stalled")
    daemon.group.mkdir()
    wait_until(lambda: daemon.status()["state"] == "recording")
    daemon.work(rounds=100)
    daemon("stop")
    assert daemon.programs() == {"demo"}


def test_only_the_owner_and_root_get_at_it(daemon):
    need("setpriv")
    daemon.start()
    private = [*(daemon.dir / "samples").rglob("*"), daemon.dir / "samples", daemon.dir / "lock"]
    assert len(private) >= 7 and not [path for path in private if path.stat().st_mode & 0o077]
    other = Sonde(daemon.sonde.binary, daemon.sonde.folder, AS_NOBODY)
    for words in (["daemon", "stop"], ["daemon", "reset"], ["report"]):
        assert "its owner or root" in other.run(*words, "--session-dir", daemon.dir,
                                                status=1).stderr

    # Letting others read is not letting them control it, whatever the socket's own mode.
    (daemon.dir / "samples").chmod(0o755)
    (daemon.dir / "samples/.control").chmod(0o666)
    daemon("reset")
    daemon.work(rounds=100)
    daemon("dump")
    assert "heavy" in other.run("report", "--session-dir", daemon.dir).stdout
    other.run("daemon", "stop", "--session-dir", daemon.dir, status=1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as silent:
        silent.connect(str(daemon.dir / "samples/.control"))
        assert daemon.status()["state"] == "recording"


@pytest.mark.parametrize("name", ["", "samples", "lock"])
def test_a_link_that_another_user_planted_is_not_followed(daemon, name):
    victim = daemon.sonde.folder / "victim"
    victim.mkdir()
    if name:
        daemon.dir.mkdir()
    (daemon.dir / name).symlink_to(victim / "file" if name == "lock" else victim)
    os.lchown(daemon.dir / name, NOBODY, NOBODY)
    assert "link" in daemon.start(status=1).stderr
    assert not list(victim.iterdir())


def test_slices_of_another_event_are_set_aside_and_named(daemon):
    for event, program in (("cpu-clock", "timed"), ("task-clock", "tasked")):
        daemon.start("-e", event)
        daemon.work(program, 100)
        daemon("stop")
    assert daemon.programs() == {"tasked"}
    assert daemon.programs("current", "-ecpu-clock") == {"timed"}
    assert any("slices of cpu-clock" in note for note in daemon.session().info()["notes"])


def test_two_sessions_are_compared_and_an_empty_slice_does_no_harm(sonde):
    for name, count in (("old", 100), ("new", 900)):
        folder = sonde.folder / "samples" / name
        folder.mkdir(parents=True)
        Builder().sample("main;parse", count).sample("main;emit", 500).save(folder / "a.data")
    (folder / "b.data").touch()
    env = os.environ | {"SONDE_SESSION_DIR": str(sonde.folder)}
    assert "parse" in sonde.run("diff", "--session", "old", "--session", "new", env=env).stdout
    assert "b.data" in sonde.run("report", "--session", "new", env=env).stdout
    assert "no session" in sonde.run("report", "--session", "gone", env=env, status=1).stderr


@pytest.mark.parametrize("words, fault", [
    ("daemon", "needs an action"),
    ("daemon begin", "takes start, stop"),
    ("daemon save", "needs a name"),
    ("daemon save ../out", "cannot be the name"),
    ("daemon save ..", "cannot be the name"),
    ("daemon stop -F 10", "goes with start"),
    ("daemon start --cgroup /etc", "not a cgroup"),
    ("daemon status --format xml", "text or json"),
    ("report --session a/b", "cannot be the name"),
    ("report --since soon", "takes a time such as"),
    ("report --since 1m --until 2m", "later than --since"),
])
def test_bad_usage_is_named_and_changes_nothing(sonde, words, fault):
    assert fault in sonde.run(*words.split(), "--session-dir", "dir", status=2).stderr
    assert not list(sonde.folder.iterdir())


def test_systemd_accepts_the_unit(sonde):
    need("systemd-analyze")
    unit = sonde.folder / "sonde.service"
    text = (ROOT / "data/sonde.service.in").read_text()
    unit.write_text(text.replace("@bindir@", str(sonde.binary.parent)))
    checked = run(["systemd-analyze", "verify", "--man=no", unit])
    assert "sonde.service" not in checked.stdout + checked.stderr


# Few and long rounds, since the timer could keep in step with short ones for a whole brief run.
BRIEF = "brief 4 1000000"
SHORT_LIVES = {
    "deleted": f"cp demo brief && ./{BRIEF} && rm brief",
    "in its own mount namespace":
        f"unshare -m sh -c 'mount -t tmpfs none own && cp demo own/brief && exec own/{BRIEF}'",
}


@pytest.mark.parametrize("script", SHORT_LIVES.values(), ids=SHORT_LIVES)
def test_a_program_that_is_gone_within_a_poll_has_its_names(daemon, script):
    sonde = daemon.sonde
    sonde.need_sampler("bpf")
    need("unshare")
    sonde.compile("three_to_one.c", output="demo")
    (sonde.folder / "own").mkdir()
    daemon.start()
    for _ in range(3):
        time.sleep(0.6)  # for the daemon's polls to become rare
        run(daemon.within("sh", "-c", script), cwd=sonde.folder)
    daemon("stop")
    stacks = [stack for stack in daemon.session().stacks() if stack.comm == "brief"]
    assert samples(stacks, "main", "heavy") > 0.5 * samples(stacks) > 15


def test_without_bpf_a_short_program_is_found_in_its_parents_mount_namespace(daemon):
    sonde = daemon.sonde
    need("unshare")
    sonde.compile("three_to_one.c", output="demo")
    (sonde.folder / "own").mkdir()
    daemon.start("--engine", "perf")
    script = f"mount -t tmpfs none own && cp demo own/brief && sleep 0.6 && own/{BRIEF}; sleep 1"
    run(daemon.within("unshare", "-m", "sh", "-c", script), cwd=sonde.folder)
    daemon("stop")
    stacks = [stack for stack in daemon.session().stacks() if stack.comm == "brief"]
    assert samples(stacks, "main", "heavy") > 0.5 * samples(stacks) > 4
