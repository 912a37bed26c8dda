"""What `sonde trace` says about real calls, under each engine."""

import json
import os
import platform
import re

import pytest

from support.harness import PROGRAMS

EACH_KIND = "trace/each_kind.c"


@pytest.fixture(params=["ptrace", "bpf"])
def trace(request, sonde):
    """Traces a command, and returns the lines."""
    sonde.need_facility(request.param)

    def run(*args):
        sonde.run("trace", "--engine", request.param, "-o", "lines", *args)
        return (sonde.folder / "lines").read_text().splitlines()

    return run


def each_kind(sonde):
    return sonde.compile(EACH_KIND, "-O0")  # optimizing it takes a minute in an emulated guest


def finished_calls(lines):
    """`name(args) = result` of each line that has all three."""
    found = (re.search(r" (\w+\(.*\)) +(= .*)", line) for line in lines)
    return [f"{match[1]} {match[2]}" for match in found if match]


def json_calls(lines):
    return [event for event in map(json.loads, lines) if event["type"] == "syscall"]


def test_each_kind_of_call_is_printed_as_its_comment_says(sonde, trace):
    expected = re.findall(r"// -> (.*)", (PROGRAMS / EACH_KIND).read_text())
    calls = finished_calls(trace(each_kind(sonde)))
    assert len(expected) > 60
    for line in expected:
        pattern = re.escape(line.replace("@", str(sonde.folder))).replace(r"\*", ".*")
        matching = [i for i, call in enumerate(calls) if re.fullmatch(pattern, call)]
        same_name = [call for call in calls if call.startswith(line[: line.index("(") + 1])]
        assert matching, "\n".join([line, "is not among:", *same_name])
        del calls[: matching[0] + 1]


def test_json_has_values_that_a_script_can_use(sonde, trace):
    lines = trace("--format", "json", "--string-size", "4", each_kind(sonde))
    calls = json_calls(lines)

    def args(name):
        return [call["args"] for call in calls if call["name"] == name]

    long_name = "a file with a name of more than 32 bytes"
    assert {"dfd": -100, "filename": long_name, "flags": "RDONLY|CLOEXEC"} in args("openat")
    assert args("write") == [
        {
            "fd": 4,
            "fd_path": f"{sonde.folder}/d/f",
            "buf": "\33[31",
            "buf_truncated": True,
            "count": 45,
        }
    ]
    stat = next(call["statbuf"] for call in args("newfstatat") if call["filename"] == "f")
    real = (sonde.folder / "d/f").stat()
    for name in ("st_size", "st_ino", "st_nlink", "st_uid", "st_gid"):
        assert stat[name] == getattr(real, name)
    assert stat["st_dev"] == f"{os.major(real.st_dev)}:{os.minor(real.st_dev)}"
    assert args("connect")[0]["uservaddr"] == {"family": "INET", "addr": "127.0.0.1", "port": 8080}
    assert (args("pselect6")[0]["outp"], args("pselect6")[0]["outp_out"]) == ([7, 8], [8])
    entry = {"d_name": "f", "d_ino": real.st_ino, "d_type": "REG"}
    assert entry in args("getdents64")[0]["dirent"]
    credentials, rights = args("recvmsg")[-1]["msg"]["msg_control"]
    assert credentials["cmsg_data"]["pid"] == calls[0]["pid"]
    assert rights == {"cmsg_level": "SOCKET", "cmsg_type": "RIGHTS", "cmsg_data": [13, 14, 15]}
    assert args("execve")[-1]["argv"] == ["true", "two words"]
    assert "hush" not in "".join(lines)


def test_path_keeps_the_calls_on_a_file(sonde, trace):
    lines = trace("-e", "%file,write", "--path", "*/d/f", each_kind(sonde))
    names = [call.partition("(")[0] for call in finished_calls(lines)]
    assert names == "openat write newfstatat statx faccessat renameat2 utimensat".split()


def test_a_32_bit_call_is_selected_by_its_own_number(sonde, trace):
    if platform.machine() != "x86_64":
        pytest.skip("only x86-64 lets a 64-bit program make 32-bit calls")
    program = sonde.compile("trace/int80.c")
    if os.spawnl(os.P_WAIT, program, program):
        pytest.skip("this kernel takes no 32-bit calls")
    # 20 is getpid for i386, and writev for x86-64.
    assert not json_calls(trace("--format", "json", "-e", "writev", program))
    [call] = json_calls(trace("--format", "json", "-e", "getpid", program))
    assert (call["name"], call["result"]) == ("i386:getpid", call["pid"])
