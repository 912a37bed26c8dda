"""sonde import, on recordings by the installed perf, from real hardware, and synthetic ones."""

import collections
import json
import os
import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from support import capture_format
from support.harness import PROGRAMS, ROOT, Capture, need, perf_record, run, samples
from support.synthetic import perf_data
from support.synthetic.perf_data import IN_KERNEL, IN_USER, USER_DEFERRED, Recording, record, words

# Recordings from CPUs with branch records. They are other projects', so they are kept elsewhere.
HARDWARE = Path(os.environ.get("SONDE_PERF_DATA", ROOT.parent / "shared/perf-data"))
BUILD_ID = bytes(range(1, 21))


class Perf:
    """perf, with a cache of its own in the test's folder, and a program to record."""

    def __init__(self, sonde):
        self.sonde = sonde
        self.path = sonde.folder / "perf.data"
        self.program = sonde.folder / "app"

    def build(self, *flags):
        run(["gcc", "-O1", "-g", *flags, "-o", self.program, PROGRAMS / "perf_target.c"])

    def record(self, *options, args=()):
        events = () if "-e" in options else ("-e", "cpu-clock")
        is_pipe = "--pipe" in options
        argv = perf_record("-o", "-" if is_pipe else self.path, *events)
        argv += [option for option in options if option != "--pipe"]
        result = run([*argv, "--", self.program, *args], text=False)
        if is_pipe:
            self.path.write_bytes(result.stdout)
        return Capture(self.sonde, self.path)


def script(path, fields):
    return run(["perf", "script", "-f", "-G", "-i", path, "-F", fields]).stdout.splitlines()


@pytest.fixture
def perf(sonde, monkeypatch):
    need("perf", "gcc")
    sonde.need_perf_events()
    monkeypatch.setenv("HOME", str(sonde.folder))
    perf = Perf(sonde)
    perf.build("-fno-omit-frame-pointer")
    return perf


def saved(sonde, recording):
    (sonde.folder / "perf.data").write_bytes(bytes(recording))
    return Capture(sonde, sonde.folder / "perf.data")


def branches_of(capture):
    lines = capture.sonde.run("branches", "-i", capture.path, "--format", "json").stdout
    return [json.loads(line) for line in lines.splitlines()]


def ends(branch):
    return int(branch["from"], 16), int(branch["to"], 16)


@pytest.mark.parametrize(
    "options",
    ["", "-z", "--pipe", "--pipe -z", "--buildid-mmap -k mono -d -W -R -I --sample-cpu"],
)
def test_stack_copies_unwind_whole_in_every_container(perf, options):
    perf.build("-fomit-frame-pointer")
    capture = perf.record("--call-graph", "dwarf", *options.split())
    periods = [int(line) for line in script(perf.path, "period")]
    info = capture.info()
    assert (info["samples"], info["weight"]) == (len(periods), sum(periods))
    assert (info["host"], info["kernel"]) == (os.uname().nodename, os.uname().release)
    assert info["command"].endswith(f"-- {perf.program}") and info["unit"] == "nanoseconds"
    hot = [stack for stack in capture.stacks() if stack.holds("inner")]
    assert samples(hot) > len(periods) / 2
    assert all(not s.truncated and s.holds("_start", "main", "outer", "inner") for s in hot)


def test_functions_have_the_samples_that_perf_gives_them(perf):
    capture = perf.record()
    theirs = collections.Counter(line.split()[-1] for line in script(perf.path, "ip,sym"))
    ours = {row["symbol"]: row["self"] for row in capture.report("--all")["rows"]}
    assert ours["inner"] == theirs["inner"] > 0
    assert all(stack.truncated for stack in capture.stacks() if stack.holds("inner"))


def test_each_event_keeps_its_samples(perf):
    capture = perf.record("-e", "cpu-clock,dummy,page-faults/period=1/")
    theirs = collections.Counter(line.strip()[:-1] for line in script(perf.path, "event"))
    assert len(theirs) == 2
    assert {event["event"]: event["samples"] for event in capture.info()["events"]} == theirs


def test_a_callchain_is_whole_only_if_it_reaches_the_entry_point_without_a_gap(perf):
    bare = ("-nostartfiles", "-Wl,-e,start", perf.sonde.folder / "start.c")
    bare[-1].write_text("int main(); void _exit(int); void start(void) { _exit(main(1, 0)); }")
    perf.build("-O0", *bare)
    hot = [stack for stack in perf.record("-g").stacks() if stack.holds("inner")]
    top = max(hot, key=lambda stack: stack.count)
    assert (top.frames, top.truncated) == (["start", "main", "outer", "inner"], False)

    perf.build("-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", *bare)
    capture = perf.record("-g")
    hot = [stack for stack in capture.stacks() if stack.holds("inner")]
    assert hot and all(stack.truncated for stack in hot)
    assert any("callers may be skipped" in note for note in capture.info()["notes"])


def test_the_kernel_is_named_only_if_it_is_the_one_that_runs(perf, root_sonde):
    capture = perf.record("-g", args=["kernel"])
    listed = run(["perf", "buildid-list", "-k", "-i", perf.path], status=None).stdout.strip()
    if not listed or not int(Path("/proc/kallsyms").open().readline().split()[0], 16):
        pytest.skip("the kernel hides its build id or its addresses")

    def names():
        return {f for stack in capture.stacks() for f in stack.frames if f.endswith("_[k]")}

    assert any("getppid" in name for name in names())
    perf.path.write_bytes(perf.path.read_bytes().replace(bytes.fromhex(listed), BUILD_ID))
    assert all(name.startswith("[kernel]+0x") for name in names())


def test_a_rebuilt_program_is_named_from_the_cache_or_not_at_all(perf):
    capture = perf.record()
    perf.sonde.run("import")
    perf.program.unlink()
    perf.build("-Dinner=impostor", "-Wl,--build-id=0x" + BUILD_ID.hex())
    assert capture.report()["rows"][0]["symbol"] == "inner"
    shutil.rmtree(perf.sonde.folder / ".debug")
    assert capture.report()["rows"][0]["symbol"].startswith("app+0x")
    assert sum("no names for" in note and "app" in note for note in capture.info()["notes"]) == 1
    assert Capture(perf.sonde, "sonde.data").report()["rows"][0]["symbol"] == "inner"


def test_without_a_build_id_a_file_that_has_changed_is_not_used(perf):
    capture = perf.record("-B")
    os.link(perf.program, perf.sonde.folder / "cached")  # as a later perf would
    assert capture.report()["rows"][0]["symbol"] == "inner"
    assert any("no build id for" in note for note in capture.info()["notes"])
    perf.program.write_bytes(perf.program.read_bytes().replace(b"inner", b"other"))
    assert capture.report()["rows"][0]["symbol"].startswith("app+0x")


def test_a_file_reads_the_same_from_a_path_a_pipe_or_an_import(perf):
    sonde, data = perf.sonde, perf.record("-g").path.read_bytes()
    direct = sonde.run("export", "perf.data", text=False).stdout
    assert b"inner" in direct and sonde.run("export", "-", input=data, text=False).stdout == direct
    capture = sonde.run("import", "-", "-o", "-", input=data, text=False).stdout
    assert sonde.run("export", "-", input=capture, text=False).stdout == direct
    assert "will not overwrite" in sonde.run("import", "-o", "perf.data", status=1).stderr
    (sonde.folder / "perf.data.old").write_bytes(data)
    said = sonde.run("import", "perf.data.old", "-o", "perf.data", status=1).stderr
    assert "will not overwrite" in said and (sonde.folder / "perf.data.old").read_bytes() == data


def test_what_a_killed_perf_leaves_is_read_with_a_warning(perf):
    capture = perf.record()
    count, data = capture.info()["samples"], perf.path.read_bytes()
    start, size = (int.from_bytes(data[at:][:8], "little") for at in (40, 48))
    for damaged, cause in (
        (data[:48] + bytes(8) + data[: start + size][56:], "byte 48 (perf did not finish it)"),
        (data[: start + size - 4], f"byte {start + size - 4} (it is cut short)"),
        (data[: start + size], f"byte {start + size} (the table of sections is cut short)"),
    ):
        perf.path.write_bytes(damaged)
        assert cause in perf.sonde.run("import").stderr
        assert cause in perf.sonde.run("export", "perf.data").stderr
        assert capture.info()["samples"] == count


@pytest.mark.parametrize(
    ("name", "events", "branches", "lost", "throttles"),
    [
        ("intel-lbr32", [13], 416 - 29, 0, 0),
        ("intel-lbr16-callchain", [1856], 29696 - 296, 0, 0),
        ("amd-lbr16-taken-branches", [8], 128, 0, 2),
        ("pipe-three-events-lost", [98, 79, 14], 0, 2, 0),
        ("aarch64-zstd-pipe", [8], 0, 0, 0),
        ("intel-lbr32-throttled", [3740], 119424, 0, 926),
        ("intel-lbr16-raw-callchain", [513], 8208 - 15, 0, 0),
        ("aarch64-branch-hw-index", [5], 116, 0, 0),
    ],
)
def test_recordings_from_real_hardware_agree_with_perf(
    sonde, name, events, branches, lost, throttles
):
    path = HARDWARE / f"{name}.data"
    if not path.exists():
        pytest.skip(f"{path.name} is absent: name its folder in $SONDE_PERF_DATA")
    need("perf")
    assert "damaged" not in sonde.run("import", path).stderr
    capture = Capture(sonde, "sonde.data")
    info = capture.info()
    assert [event["samples"] for event in info["events"]] == events
    assert (info["branches"], info["lost"], info["throttles"]) == (branches, lost, throttles)
    assert info["arch"] == ("aarch64" if "aarch64" in name else "x86_64") or "pipe-three" in name
    if len(events) == 1:
        assert info["weight"] == sum(int(line) for line in script(path, "period"))
    if branches:
        theirs = [
            (int(source, 16), int(target, 16))
            for line in script(path, "brstack")
            for source, target in reversed(re.findall(r"(\w+)/(0x\w+|0)/\S+", line))
        ]
        assert [ends(b) for b in branches_of(capture)] == [pair for pair in theirs if any(pair)]
        assert sum(row["self"] for row in capture.report("-b", "branch")["rows"]) == branches


def test_any_set_of_sample_fields_leaves_the_others_in_place(sonde):
    chance = random.Random(6)
    for _ in range(30):
        fields = {"branches", *chance.sample(perf_data.FIELD_NAMES, chance.randint(0, 17))}
        layout = chance.choice([0, perf_data.HW_INDEX]) | chance.choice([0, perf_data.COUNTERS])
        made = Recording(*fields, branch_type=perf_data.ANY | layout)
        made.name(1, "app")
        made.map(2, "/absent/app", 0x1000)
        stack = [(0, 0, 0), (0x1030, 0x1040, 4 << 20), (0x1010, 0x1020, 1)]
        made.sample(3, 0x1044, chain=[IN_USER, 0x1048, 0x1100], branches=stack)
        capture = saved(sonde, made)
        callers = ["app+0x100"] * ("callchain" in fields)
        [stack] = capture.stacks()
        assert (stack.comm, stack.frames) == ("app", [*callers, "app+0x44"])
        assert capture.info()["weight"] == (77 if "period" in fields else 1000)
        assert [(*ends(branch), branch["kind"]) for branch in branches_of(capture)] == [
            (0x1010, 0x1020, "branch"),
            (0x1030, 0x1040, "call"),
        ]


def test_no_branch_joins_one_sample_to_the_next(sonde):
    made = Recording("branches", branch_type=perf_data.ANY_CALL)
    made.sample(1, 0x20, branches=[(0x10, 0x20, 0)])
    made.sample(2, 0x20)
    made.sample(3, 0x40, branches=[(0x30, 0x40, 0), (0x10, 0x20, 0)])
    capture = saved(sonde, made)
    assert (capture.info()["samples"], capture.info()["branches"]) == (3, 3)
    assert [row["self"] for row in capture.report("--by", "branch")["rows"]] == [2, 1]
    assert "3 branches from 3 samples" in sonde.run("report", "-b", "branch", "perf.data").stdout


@pytest.mark.parametrize(
    ("branch_type", "runs"),
    [
        (perf_data.ANY, [(0x10, 0, 8, 1), (0x20, 0x11, 8, 0), (0x40, 0, 0, 0)]),
        (perf_data.ANY_CALL, [(0x10, 0, 8, 1), (0x20, 0, 0, 0), (0x30, 0, 8, 0), (0x40, 0, 0, 0)]),
    ],
)
def test_a_run_joins_two_branches_only_if_none_was_filtered_out(sonde, branch_type, runs):
    made = Recording("branches", branch_type=branch_type)
    made.sample(1, 0x40, branches=[(0x30, 0x40, 0), (0x10, 0x20, 1)])
    saved(sonde, made)
    sonde.run("import")
    stored = capture_format.read(sonde.folder / "sonde.data")["run"][1:]
    assert [(r["address"], r["size"], r["kind"], r["is_mispredicted"]) for r in stored] == runs


def test_only_a_callchain_with_no_user_part_is_kernel_only(sonde):
    ip = 2**64 - 2**30
    for fields, chain, expected in (
        (["callchain"], [IN_KERNEL, ip], "kernel_only"),
        (["callchain"], [IN_KERNEL, *[ip] * 127], "truncated_stacks"),
        (["callchain"], [IN_KERNEL, ip, IN_USER, 0x10], "truncated_stacks"),
        ([], [], "truncated_stacks"),
    ):
        made = Recording(*fields)
        made.sample(1, ip, chain=chain, mode=perf_data.KERNEL)
        assert saved(sonde, made).info()[expected] == 1


def test_deferred_callchains_are_joined_or_their_stacks_are_truncated(sonde):
    made = Recording("callchain")
    made.name(1, "app")
    made.map(2, "/absent/app", 0x1000)

    def sample(time, number, cookie):
        ip = 2**64 - 2**30 + number
        made.sample(time, ip, chain=[IN_KERNEL, ip, USER_DEFERRED, cookie], mode=perf_data.KERNEL)

    sample(10, 1, cookie=5)  # whose frames are lost
    made.deferred(22, 6, 0x1010, 0x1100)  # from another CPU's ring, and so first in the file
    sample(20, 2, cookie=6)
    sample(21, 3, cookie=6)
    made.deferred(23, 6, 0x1020)  # for a second event
    made.sample(30, 0x1044, chain=[USER_DEFERRED, 7])
    made.deferred(31, 7, 0x1048, 0x1200)
    sample(40, 4, cookie=8)
    made.name(41, "next", perf_data.USER | perf_data.EXEC)
    made.deferred(42, 8, 0x1030)  # of the next program
    sample(50, 5, cookie=9)
    capture = saved(sonde, made)
    assert {(s.comm, *(name.split("+")[1][-7:] for name in s.frames))
            for s in capture.stacks()} == {
        ("app", "001_[k]"), ("app", "0x100", "0x10", "002_[k]"),
        ("app", "0x100", "0x10", "003_[k]"), ("app", "0x200", "0x44"), ("app", "004_[k]"),
        ("next", "005_[k]")}
    info = capture.info()
    assert (info["samples"], info["kernel_only"]) == (6, 0)
    assert any("callchains of 3 of the samples never came" in note for note in info["notes"])


def test_the_kernels_own_deferred_callchains_are_joined(perf, root_sonde):
    library = perf.sonde.compile("defer_callchains.c", "-shared", "-fPIC")
    argv = perf_record("-g", "-e", "cpu-clock", "-o", "-", "--", perf.program, "kernel")
    data = run(["env", f"LD_PRELOAD={library}", *argv], text=False, status=None).stdout
    if words(USER_DEFERRED) not in data:
        pytest.skip("this kernel does not defer callchains")
    capture = saved(perf.sonde, data)
    stacks = capture.stacks()
    in_kernel = [stack for stack in stacks if stack.frames[-1].endswith("_[k]")]
    assert samples(stacks) == capture.info()["samples"]
    assert samples(in_kernel, "main") > 0.8 * samples(in_kernel) > 0


def test_a_tracepoint_is_named_from_the_tracing_data(sonde):
    made = Recording(tracepoint=0x531)
    made.sample(1, 0x10)
    assert any("grep -lx 1329" in note for note in saved(sonde, made).info()["notes"])
    made.describe_tracepoints("probe_app", other=0x530, parse=0x531)
    assert saved(sonde, made).info()["event"] == "probe_app:parse"


@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_perfs_own_tracing_data_names_an_event_that_nothing_else_does(perf, root_sonde, output):
    name = "syscalls:sys_enter_exit_group"
    private = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; "$@"', "sh"]
    done = run([*private, *perf_record("-e", name, "-o", output, "true")], cwd=perf.sonde.folder,
               text=False, status=None)
    if done.returncode:
        pytest.skip("perf cannot record a tracepoint here")
    data = done.stdout or perf.path.read_bytes()
    unnamed = data.replace(name.encode(), bytes(len(name)))
    assert unnamed != data and saved(perf.sonde, unnamed).info()["event"] == name


def test_a_damaged_section_does_not_cost_the_names_in_the_others(perf):
    data = bytearray(perf.record("-e", "page-faults/period=1,name=mine/").path.read_bytes())
    table = sum(struct.unpack_from("<QQ", data, 40))
    data[table:table + 8] = words(2**40)
    info = saved(perf.sonde, data).info()
    assert info["event"] == ("mine:u" if info["user_only"] else "mine")
    assert "a section lies outside the file" in info["notes"][0]


@pytest.mark.parametrize("major", [8, 20, 259])
def test_a_build_id_flag_that_leaked_from_another_event_costs_no_names(perf, major):
    capture = perf.record()
    data, path = bytearray(perf.path.read_bytes()), str(perf.program).encode()
    start = data.index(path + b"\0", struct.unpack_from("<Q", data, 40)[0]) - 72
    assert struct.unpack_from("<IH", data, start) == (perf_data.MMAP2, perf_data.USER)
    struct.pack_into("<H", data, start + 4, perf_data.USER | perf_data.HAS_BUILD_ID)
    struct.pack_into("<I", data, start + 40, major)
    perf.path.write_bytes(data)
    assert capture.report()["rows"][0]["symbol"] == "inner"


def test_what_is_not_read_is_named(sonde):
    made = Recording("raw", "addr", "read")
    made.sample(1, 0x10)
    for kind in perf_data.SWITCH, 40, 200:
        made.change(kind, b"", 2)
    notes = " ".join(saved(sonde, made).info()["notes"])
    assert "2 of its records are not read" in notes and "such as 40" in notes
    assert "fields of events, data accesses, the values of counters, context switches" in notes


def test_an_aarch64_stack_copy_unwinds_on_any_machine(sonde):
    need("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-nm")
    source, program = sonde.folder / "arm.s", sonde.folder / "arm"
    source.write_text(
        """.macro function name; .type \\name, %function; \\name: .cfi_startproc; .endm
        .macro finish name; .cfi_endproc; .size \\name, . - \\name; .endm
        .globl _start
        function _start; .cfi_undefined x30; bl outer; nop; finish _start
        function outer; str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16
        bl inner; nop; finish outer
        function inner; ret; finish inner
        """
    )
    link = ["-static", "-nostdlib", f"-Wl,--build-id=0x{BUILD_ID.hex()}"]
    run(["aarch64-linux-gnu-gcc", *link, "-o", program, source])
    symbols = run(["aarch64-linux-gnu-nm", program]).stdout.splitlines()
    at = {line.split()[2]: int(line.split()[0], 16) for line in symbols}
    made = Recording("registers", "stack", register_mask=0b111 << 30, arch="aarch64")
    made.map(1, program, 0x400000, build_id=BUILD_ID)
    registers = at["outer"] + 8, 0x7000, at["inner"]
    made.sample(2, at["inner"], registers=registers, stack=words(at["_start"] + 4, 0))
    [stack] = saved(sonde, made).stacks()
    assert (stack.frames, stack.truncated) == (["_start", "outer", "inner"], False)


@pytest.mark.parametrize("compression", [None, perf_data.COMPRESSED, perf_data.COMPRESSED2])
def test_records_take_effect_in_time_order_across_rounds(sonde, compression):
    made = Recording()
    for turn in range(1, 4001):  # each sample is read a round before the name that precedes it
        made.sample(10 * turn + 5, 0x10)
        made.body += record(perf_data.FINISHED_ROUND)
        made.name(10 * turn, f"turn{turn}")
    if compression:
        made.compress(compression, 1001)
    stacks = saved(sonde, made).stacks()
    assert {s.comm: s.count for s in stacks} == {f"turn{turn}": 1 for turn in range(1, 4001)}


def test_perfs_closing_sum_of_losses_is_not_counted_again(sonde):
    made = Recording()
    made.sample(1, 0x10)
    made.change(perf_data.LOST, words(7, 30), 2)
    made.change(perf_data.THROTTLE, words(3, 7, 7), 3)
    made.change(perf_data.LOST_SAMPLES, words(32), 0)
    info = saved(sonde, made).info()
    assert (info["lost"], info["throttles"], info["host"]) == (32, 1, "elsewhere")


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (bytes(8), "a record is smaller than its header"),
        (record(perf_data.SAMPLE, words(1)), "a record is too short for its fields"),
        (record(perf_data.SAMPLE, words(1, 2, 3))[:-1], "a record runs past the end"),
        (record(perf_data.AUXTRACE, words(2**64 - 8)), "a record runs past the end"),
        (record(perf_data.COMPRESSED, b"not zstd"), "zstd: Unknown frame descriptor"),
        (record(perf_data.ATTR, words(1)), "a record of the header is malformed"),
    ],
)
def test_damage_is_named_with_its_offset(sonde, tail, cause):
    made = Recording()
    saved(sonde, bytes(made) + tail)
    assert f"at byte {len(bytes(made))} ({cause})" in sonde.run("import", status=1).stderr
    assert not (sonde.folder / "sonde.data").exists()
    made.sample(1, 0x10)
    info = saved(sonde, bytes(made) + tail).info()
    assert info["samples"] == 1 and f"at byte {len(bytes(made))} ({cause})" in info["notes"][0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"#!/bin/sh\n", "is not a perf recording"),
        (b"2ELIFREP" + bytes(96), "byte 0 shows that a big-endian machine wrote it"),
        (b"PERFILE2" + words(104), "byte 16 (it ends inside its header)"),
        (b"PERFILE2" + words(104, *[0] * 7, 1 << 24, 0, 0, 0), "record without --threads"),
        (b"PERFILE2" + words(104, 144, 104, 144, *[0] * 8), "byte 24 (the events lie outside"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_message(sonde, data, message):
    saved(sonde, data)
    [line] = sonde.run("import", status=1).stderr.splitlines()
    assert message in line


def test_no_damage_crashes_the_import(perf):
    chance = random.Random(6)
    for options in ("-g", "--pipe --call-graph dwarf,512 -e cpu-clock,page-faults", "-z"):
        data = perf.record("-F", "200", *options.split()).path.read_bytes()
        for _ in range(15):
            damaged = bytearray(data)
            for _ in range(chance.choice([1, 8, 64])):
                at = chance.randrange(chance.choice([400, len(data)]))
                damaged[at] = chance.choice([0, 1, 255, chance.randrange(256)])
            perf.path.write_bytes(damaged)
            result = perf.sonde.run("import", status=None)
            assert result.returncode == 0 or (result.returncode == 1 and "byte" in result.stderr)
