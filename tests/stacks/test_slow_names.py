"""However slowly names come, the target does not wait for them, and sonde's wait is bounded."""

import os
import shutil
import signal
import socket
import subprocess

import pytest

from support.drivers.image_probe import build_id
from support.drivers.record import wait_until, warning_notes
from support.drivers.trace import calls, parse
from support.harness import TIMEOUT_S, Capture, Sonde, open_folder, run
from support.tools.debuginfod import debuginfod

LONG_WAIT = {"SONDE_DOWNLOAD_WAIT": "300"}
TRACE = ("-e", "getpgid", "--stacks", "--format", "json", "-o", "out")


@pytest.fixture(scope="module")
def built(binary):
    """A stripped program and its debug file, which lies beside it."""
    with open_folder() as folder:
        program = Sonde(binary, folder).compile("names/finishing.c", "-g", output="program")
        run(["objcopy", "--only-keep-debug", "program", "program.debug"], cwd=folder)
        run(["objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program"], cwd=folder)
        yield program


@pytest.fixture
def server(folder, built):
    """A debuginfod server with the only debug file of ./program. It stalls until `may_answer`."""
    shutil.copy(built, folder)
    with debuginfod(folder, {build_id(built): built.with_suffix(".debug")}, stalls=True) as made:
        yield made


def run_then_answer(sonde, server, *words):
    """The server answers only once the target has finished."""
    with sonde.start(*words, "--", "./program", env=server.environment | LONG_WAIT) as process:
        wait_until((sonde.folder / "finished").exists)
        server.may_answer.set()
        said = process.communicate(timeout=TIMEOUT_S)[1]
    assert process.returncode == 0 and "are missing" not in said, said


def traced_calls(sonde):
    return calls(parse((sonde.folder / "out").read_text()))


def callers(events):
    return [[frame["symbol"] for frame in event["stack"]][1:3] for event in events]


def symbols(sonde, name="test.data"):
    return {row["symbol"] for row in Capture(sonde, sonde.folder / name).report()["rows"]}


def test_a_traced_target_does_not_wait_for_a_download(tracer, server):
    sonde = tracer.sonde
    run_then_answer(sonde, server, "trace", "--engine", tracer.engine, *TRACE, "--save", "saved")
    assert callers(traced_calls(sonde)) == [["errand", "main"]] * 20
    assert [call["args"]["pid"] for call in traced_calls(sonde)] == list(range(20))
    replayed = sonde.run("trace", "-i", "saved", "--format", "json").stdout
    assert calls(parse(replayed)) == traced_calls(sonde)


@pytest.mark.parametrize("words", [("record",), ("record", "--engine", "ptrace"), ("calls",),
                                   ("branches", "--max-size", "1G", "--engine", "exact")],
                         ids=" ".join)
def test_a_recorded_target_does_not_wait_for_a_download(sonde, server, words):
    sonde.need_perf_events()
    run_then_answer(sonde, server, *words, "-o", "test.data")
    assert "errand" in symbols(sonde)


def test_a_target_does_not_wait_for_a_slow_debug_file(tracer, built):
    sonde = tracer.sonde
    for file in built, built.with_suffix(".debug"):
        shutil.copy(file, sonde.folder)
    shim = sonde.compile("names/slow_debug_files.c", "-shared", "-fPIC")
    asan = os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    tracer.run(*TRACE, "./program", env=os.environ | {"LD_PRELOAD": shim, "ASAN_OPTIONS": asan})
    assert callers(traced_calls(sonde)) == [["errand", "main"]] * 20


def test_files_are_fetched_in_parallel(sonde, server):
    for number in range(4):
        identity = f"-Wl,--build-id=0x{number:040x}"
        sonde.compile("three_to_one.c", "-s", identity, output=f"p{number}")
    words = ["trace", *TRACE[2:], "-e", "exit_group", "sh", "-c", "for p in p?; do ./$p 1; done"]
    with sonde.start(*words, env=server.environment | LONG_WAIT) as process:
        wait_until(lambda: {f"{number:040x}" for number in range(4)} <= set(server.asked))
        server.may_answer.set()
        assert process.wait(TIMEOUT_S) == 0


def test_the_wait_at_the_end_is_bounded_and_what_it_cost_is_said(sonde, server):
    short_wait = server.environment | {"SONDE_DOWNLOAD_WAIT": "0.1"}
    capture = sonde.record("./program", env=short_wait)
    (note,) = warning_notes(capture)
    assert "missing for program" in note and "SONDE_DOWNLOAD_WAIT=300" in note
    assert note in capture.recording.stderr
    assert any(name.startswith("program+0x") for name in symbols(sonde))


def test_ctrl_c_ends_the_wait(sonde, server):
    sonde.need_perf_events()
    with sonde.start("record", "./program", env=server.environment | LONG_WAIT) as process:
        assert any("Ctrl-C goes on without it" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "missing for program" in process.stderr.read()
        assert process.wait(TIMEOUT_S) == 0


def test_a_live_trace_delays_its_lines_for_a_bounded_time(sonde, server):
    short_wait = server.environment | {"SONDE_DOWNLOAD_WAIT": "0.1"}
    out = sonde.folder / "out"
    with sonde.start("trace", *TRACE, "./program", "wait", stdin=subprocess.PIPE,
                     env=short_wait) as process:
        wait_until(lambda: out.exists() and out.read_text().count("\n") == 20)
        server.may_answer.set()
        assert "missing for program" in process.communicate("\n", TIMEOUT_S)[1]
    assert callers(traced_calls(sonde))[0][0].startswith("program+0x")


def test_the_target_runs_on_while_a_dump_waits_for_names(sonde, server):
    script = "./program wait; echo done; read line"
    with sonde.start("calls", "-o", "test.data", "sh", "-c", script, stdin=subprocess.PIPE,
                     env=server.environment | LONG_WAIT) as process:
        assert process.stdout.readline() == "ready\n"
        with sonde.start("control", process.pid, "dump") as control:
            assert control.stdout.readline().startswith("PID")
            wait_until(lambda: build_id(sonde.folder / "program") in server.asked)
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
            server.may_answer.set()
            assert control.wait(TIMEOUT_S) == 0
    assert "errand" in symbols(sonde, "test.data.1")


def test_a_server_that_fails_is_named_as_the_cause(sonde, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        broken = server.environment | {"DEBUGINFOD_URLS": "http://%s:%d" % closed.getsockname()}
        (note,) = warning_notes(sonde.record("./program", env=broken))
    assert "program" in note and "debuginfod failed: Connection refused" in note
