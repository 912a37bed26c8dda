"""Stock servers and language runtimes, on each engine."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from support.drivers.record import is_listening, wait_until, whole
from support.harness import PROGRAMS, TIMEOUT_S, Capture, need, run, samples, start

BLOB = b"x" * 300_000  # more than a socket's buffer holds
ATTACHES = {
    "bpf": ["record", "--wall", "--engine", "bpf"],
    "perf": ["record", "--wall", "--engine", "perf"],
    "ptrace": ["record", "--wall", "--engine", "ptrace"],
    "trace": ["trace", "--engine", "ptrace", "--stacks", "--save", "sonde.data", "-o", "/dev/null"],
}


def load_redis(path, name, done):
    """Checks each reply until `done` is set, and returns the number of rounds."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(path))
        replies, count = connection.makefile("rb"), 0
        while not done.is_set():
            count += 1
            connection.sendall(b"INCR %s\r\n*2\r\n$4\r\nECHO\r\n$%d\r\n%s\r\n"
                               % (name, len(BLOB), BLOB))
            expected = b":%d\r\n$%d\r\n%s\r\n" % (count, len(BLOB), BLOB)
            assert replies.read(len(expected)) == expected
        return count


@pytest.mark.parametrize("use", ATTACHES)
def test_redis_survives_a_hundred_attaches_under_load(sonde, use):
    need("redis-check-rdb")
    program = sonde.folder / "redis-server"  # one binary is both, and goes by its name
    program.symlink_to(shutil.which("redis-check-rdb"))
    if use != "trace":
        sonde.need_sampler(use)
    path, done, seen = sonde.folder / "redis.sock", Event(), 0
    argv = [program, "--port", 0, "--unixsocket", path, "--save", "", "--logfile", "log"]
    with start(argv, cwd=sonde.folder) as server, ThreadPoolExecutor() as pool:
        wait_until(lambda: is_listening(path))
        clients = [pool.submit(load_redis, path, name, done) for name in (b"a", b"b")]
        try:
            for number in range(100):
                is_checked = number % 25 == 0
                sonde.run(*ATTACHES[use], "-p", server.pid, "sleep", 0.2 if is_checked else 0.01)
                if is_checked:
                    seen += whole(Capture(sonde, sonde.folder / "sonde.data").stacks(), "aeMain")
        finally:
            done.set()
        assert all(client.result() > 100 for client in clients)
        assert server.poll() is None and seen > 0


@pytest.fixture(params=["perf", "ptrace"])
def stacks_of(request, user_sonde):
    """For a program that prints its process id."""
    def record(*command):
        capture = user_sonde.record(*command, flags=["--engine", request.param])
        Path(f"/tmp/perf-{int(capture.recording.stdout)}.map").unlink()
        return capture.stacks()

    return record


def through(stacks, *parts):
    """The stacks with frames that contain these parts, in this order."""
    def fits(frames):
        return all(any(part in frame for frame in frames) for part in parts)

    return [stack for stack in stacks if fits(iter(stack.frames))]


def test_node_has_whole_named_stacks_through_native_frames(stacks_of, folder):
    need("node")
    script = folder / "hot.js"
    script.write_text((PROGRAMS / "runtimes/hot.js").read_text())
    stacks = stacks_of("node", "--perf-basic-prof", "--interpreted-frames-native-stack",
                       "--no-turbo-inlining", script)
    right = through(stacks, "_start", "outer", "runInThisContext", "middle", "inner")
    assert whole(right) > 0.95 * samples(through(stacks, "inner")) > 250


def test_java_has_whole_named_stacks_through_native_frames(stacks_of, folder):
    need("java", "javac")
    run(["javac", "-d", folder, PROGRAMS / "runtimes/Hot.java"])
    stacks = stacks_of("java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
                       "-XX:+DumpPerfMapAtExit", "-XX:-Inline", "-XX:-UsePerfData", "-Xbatch",
                       "-XX:CompileThresholdScaling=0.1", "Hot")
    compiled = through(stacks, "start_thread", "Hot.main", "Hot.outer", "Hot.inner")
    native = through(stacks, "start_thread", "Hot.outer", "Hot.squeeze", "Java_java_util_zip")
    assert whole(compiled) > 0.9 * samples(through(stacks, "Hot.inner")) > 50
    assert whole(native) > 0.9 * samples(through(stacks, "Java_java_util_zip")) > 50
