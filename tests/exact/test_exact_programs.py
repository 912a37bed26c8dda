"""Real programs under the translator, and its results beside those of callgrind and QEMU."""

import collections
import json
import os
import platform
import re
import shutil
import socket
from pathlib import Path

import pytest

from support.drivers.exact import COMMANDS, branches, calls_of, follow
from support.drivers.record import is_listening, wait_until
from support.harness import PROGRAMS, TIMEOUT_S, Capture, need, run, samples
from support.targets import random_program
from support.targets.cases import CASES

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the translator")


def unchanged(sonde, command, *argv):
    native = run(argv, cwd=sonde.folder, status=None)
    capture = follow(sonde, command, "--", *argv, status=native.returncode)
    assert capture.recording.stdout == native.stdout != ""
    assert "unobserved" not in capture.recording.stderr
    return capture


@pytest.mark.parametrize("name", ["coroutine-throw", "dlclose-reuse", "exec-from-thread",
                                  "signal-altstack", "vdso-clock"])
def test_a_case_has_its_output_and_its_hot_stack(sonde, name):
    case = json.loads((CASES / name / "case.json").read_text())
    need("g++")
    # Nothing here is sampled, so a tenth of the time will do.
    burn = (CASES / "burn.h").read_text()
    assert ")*1000000LL" in burn
    (sonde.folder / "burn.h").write_text(burn.replace(")*1000000LL", ")*100000LL"))
    folder = shutil.copytree(CASES / name, sonde.folder / name)
    run(["sh", "-c", case["build"]], cwd=folder)
    assert sonde.run("calls", *case["run"], cwd=folder).stdout == case["stdout"]
    stacks = Capture(sonde, folder / "sonde.data").stacks()
    assert samples(stacks, *case["stack"]) >= case["share"] * samples(stacks, case["stack"][-1]) > 0


@pytest.mark.parametrize("command", COMMANDS)
def test_a_pipeline_has_its_output_and_status(user_sonde, command):
    unchanged(user_sonde, command, "sh", "-c", "yes | head -n 3; exit 3")


@pytest.mark.parametrize("command", COMMANDS)
def test_avx_512_survives_signals(sonde, command):
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX-512")
    unchanged(sonde, command, sonde.compile("exact/vectors.c", "-static"))


def test_go_is_counted_exactly(sonde):
    need("go")
    run(["go", "build", "-o", "goroutines", PROGRAMS / "exact/goroutines.go"], cwd=sonde.folder,
        env=os.environ | {"GOCACHE": str(sonde.folder / "cache")})
    assert calls_of(unchanged(sonde, "calls", "./goroutines"))["main.grow"] == 4 * (2**15 - 1)
    assert unchanged(sonde, "branches", "./goroutines").info()["gaps"] == 0


def test_node_runs_its_compiled_code(sonde):
    need("node")
    script = "s = 0; for (i = 0; i < 2e5; i++) s = (s * 31 + i) % 999"
    unchanged(sonde, "branches", "node", "-p", script)


def test_java_gets_through_its_probing_of_the_cpu(sonde):
    need("java")
    unchanged(sonde, "calls", "java", "-Xmx32m", "-XX:-UsePerfData", "--version")


def test_redis_can_be_counted_for_one_request(sonde):
    need("redis-check-rdb")
    program, path = sonde.folder / "redis-server", sonde.folder / "redis.sock"
    program.symlink_to(shutil.which("redis-check-rdb"))
    with sonde.start("calls", "--instr-atstart=no", program, "--port", 0, "--unixsocket", path,
                     "--save", "") as process, socket.socket(socket.AF_UNIX) as connection:
        wait_until(lambda: is_listening(path))
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(path))
        for count, state in enumerate(["off", "on", "on", "off", "on"], 1):
            sonde.run("control", process.pid, state)
            connection.sendall(b"INCR key\r\n")
            assert connection.recv(16) == b":%d\r\n" % count
        connection.sendall(b"SHUTDOWN\r\n")
        assert process.wait(TIMEOUT_S) == 0
    assert calls_of(Capture(sonde, sonde.folder / "sonde.data"))["incrCommand"] == 3


@pytest.mark.parametrize("mode", ["counts", "jumps", "switches"])
def test_instruction_counts_equal_callgrinds(sonde, mode):
    need("valgrind")
    program = sonde.compile("exact/quirks.c", "-fno-plt")
    run(["valgrind", "--tool=callgrind", "--callgrind-out-file=theirs", "--compress-strings=no",
         "--separate-recs=1", program, mode], cwd=sonde.folder)
    theirs, name = collections.Counter(), None
    text = re.sub(r"^calls=.*\n.*\n", "", (sonde.folder / "theirs").read_text(), flags=re.MULTILINE)
    for line in text.splitlines():
        if line.startswith("fn="):
            name = line[3:]
        elif re.match(r"[-+*\d]", line):
            theirs[name] += int(line.split()[1])
    own = set(re.findall(r"(?:KEEP .*?|int )(\w+)\(", (PROGRAMS / "exact/quirks.c").read_text()))
    rows = follow(sonde, "calls", program, mode).report()["rows"]
    ours = {row["symbol"]: row["self"] for row in rows if row["symbol"] in own}
    assert ours == {name: theirs[name] for name in own & set(theirs)} and len(ours) > 3


@pytest.mark.parametrize("seed", range(3))
def test_branches_equal_those_in_qemus_log(sonde, seed):
    need("qemu-x86_64", "objdump")
    program = random_program.assemble(sonde.folder, random_program.program(seed))
    is_recent = "-one-insn-per-tb" in run(["qemu-x86_64", "-h"]).stdout
    one_each = "-one-insn-per-tb" if is_recent else "-singlestep"
    run(["qemu-x86_64", one_each, "-d", "exec,nochain", "-D", "log", program], cwd=sonde.folder)
    ran = [int(pc, 16) for pc in re.findall(r"\[\w+/(\w+)/", (sonde.folder / "log").read_text())]
    listing = run(["objdump", "-d", "--no-show-raw-insn", program]).stdout
    starts = [int(pc, 16) for pc in re.findall(r"^ +(\w+):\t", listing, re.MULTILINE)]
    following = dict(zip(starts, starts[1:]))
    # The log cannot show a branch to the next instruction, and repeats a string instruction.
    theirs = [(pc, to) for pc, to in zip(ran, ran[1:]) if to not in (pc, following.get(pc))]
    [trace] = branches(follow(sonde, "branches", program))
    ours = [(int(pc, 16), int(to, 16)) for _, pc, to, _ in trace]
    assert [(pc, to) for pc, to in ours if to not in (pc, following.get(pc))] == theirs != []
