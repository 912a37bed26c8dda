"""The limits of docs/reference/input-limits.md.

Each oversized input goes to the real binary, under limits on its memory and time.
"""

import json
import lzma
import os
import resource
import struct
import zlib

import pytest

from support import capture_format as cf
from support.capture_format import Builder, Code, ExactBuilder
from support.harness import is_sanitized, run
from support.synthetic import perf_data as pd

MIB = 2**20
MAX_MEMORY, MAX_CPU_S = 768 * MIB, 10
TRUST = "set SONDE_TRUST_INPUT=1"


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_S, MAX_CPU_S))


@pytest.fixture(scope="module", autouse=True)
def unsanitized():
    if is_sanitized(b"asan"):
        pytest.skip("ASan's shadow memory does not fit a limit on the address space")


@pytest.fixture
def confined(sonde):
    """Runs sonde on the file `input`, which gets these bytes."""

    def attempt(data, *args, status=0, **variables):
        (sonde.folder / "input").write_bytes(data)
        # Each thread's malloc arena would reserve 64 MiB of address space.
        variables |= {"MALLOC_ARENA_MAX": "1", "HOME": str(sonde.folder)}
        return sonde.run(*args, "input", status=status, preexec_fn=confine,
                         env=os.environ | variables)

    return attempt


def assert_refused(confined, data, *args):
    assert len(data) < MIB
    done = confined(data, *args, status=1)
    assert "input unpacks to more than the " in done.stderr and TRUST in done.stderr
    assert done.stdout == ""


def record(kind, payload):
    return cf.leb128(cf.NUMBERS[kind]) + cf.leb128(len(payload)) + payload


def flooded(made, records, size=2048 * MIB):
    """The capture so far, and then `records` over and over, to about `size` bytes."""
    made.flush()
    block = records * max(min(size, 4 * MIB) // len(records), 1)
    return made.data + cf.compress(block) * (size // len(block)) + cf.compress(record("end", b""))


def one_sample():
    return Builder().sample("main;work")


# In a payload, the reference 1 is to the newest record of its kind.
SAMPLE = record("sample", b"\1\1\0\1\0\0\1")
DEEPER = record("stack", b"\1\1")
DEFINITIONS = {
    "long strings": record("string", b"x" * MIB),
    "empty strings": record("string", b""),
    "events": record("event", b"\1\1"),
    "images": record("image", b"\0\1"),
    "tasks": record("task", b"\1\1\1\1"),
    "frames": record("frame", b"\1\0\1"),
    "functions": record("function", b"\1\0\1"),
    "runs": record("run", b"\1\1"),
    "notes": record("note", b"\1"),
    "mappings": record("mapping", b"\1\0\0\1"),
    "deep stacks": DEEPER,
    "deep stacks, all sampled": DEEPER + SAMPLE,
}


@pytest.mark.parametrize("what", DEFINITIONS)
def test_gigabytes_of_definitions_are_refused(confined, what):
    assert_refused(confined, flooded(one_sample(), DEFINITIONS[what]), "report")


def test_a_long_string_counts_each_time_that_it_is_used(confined):
    made = one_sample()
    made.string("x" * MIB)
    assert_refused(confined, flooded(made, record("function", b"\1\1\1"), MIB), "report")


def test_frames_without_names_do_not_each_copy_a_long_path(confined):
    made = Builder().sample([Code("main", "/" + "x" * MIB)])
    data = flooded(made, record("frame", b"\1\0\1"), 50000)
    assert json.loads(confined(data, "info", "--format", "json").stdout)["samples"] == 1


@pytest.mark.parametrize("command", [["export", "-f", "speedscope"], ["export", "-f", "html"],
                                     ["sql", "SELECT * FROM samples", "-i"]], ids=" ".join)
def test_a_timeline_of_endless_samples_is_refused(confined, command):
    assert_refused(confined, flooded(one_sample(), SAMPLE), *command)


def test_repeated_samples_are_all_summed(confined):
    data = flooded(one_sample(), SAMPLE, 3_000_000 * len(SAMPLE))
    count = sum(block.count(SAMPLE) for block in cf.blocks(data[20:]))
    assert count > 2_500_000
    assert confined(data, "export").stdout == f"app;main;work {count + 1}\n"


def test_one_sample_is_not_expanded_billions_of_times(confined):
    many = record("sample", b"\1\1\0\1\0\0\1" + cf.leb128(2**32 - 2))
    assert_refused(confined, flooded(one_sample(), many, 99), "export", "-f", "perf-script")


@pytest.mark.parametrize("abi, copies, command", [
    (1, b"", ["report"]), (0, bytes(60000), ["export", "-f", "perfetto"])], ids=["abis", "copies"])
def test_a_flood_of_system_calls_is_refused(confined, abi, copies, command):
    made = Builder(event=None)
    made.write("trace")
    made.task()
    call = b"\1\0\1\0\0\0" + bytes([abi]) + bytes(8) + cf.leb128(len(copies)) + copies
    assert_refused(confined, flooded(made, record("syscall", call)), *command)


def test_deep_contexts_are_refused(confined):
    made = ExactBuilder(cf.CALLS).count("context", stack="main", calls=1, instructions=1)
    assert_refused(confined, flooded(made, DEEPER + record("context", b"\1\1\1\1")), "report")


def test_the_same_branches_in_endless_threads_are_refused(confined):
    made, code = ExactBuilder(cf.BRANCHES), Code("main", start=4096)
    runs = cf.pack_runs([made.run(code, code, "jump") for _ in range(2000)])
    thread = record("task", b"\0\1\1\1")
    thread += record("branches", b"\0\1\1\0\0" + cf.leb128(len(runs)) + runs)
    assert_refused(confined, flooded(made, thread, 256 * MIB), "report")


def inlined(count):
    return Builder().sample([Code("main", inlined=tuple(Code(f"f{n}") for n in range(count)))])


def test_a_chain_of_inlined_functions_has_a_limit(confined):
    assert confined(flooded(inlined(255), SAMPLE, 9), "export").stdout.endswith(";f254 2\n")
    for data in (flooded(inlined(256), SAMPLE, 9), flooded(inlined(0), record("place", b"\0\1"))):
        said = confined(data, "report", status=1).stderr
        assert "more than 255 functions inlined at one address" in said and "record again" in said


def test_a_deep_stack_of_long_chains_is_refused(confined):
    assert_refused(confined, flooded(inlined(255), DEEPER, MIB), "report", "--tree")


def test_a_stack_of_a_million_frames_opens(confined):
    made = one_sample()
    made.block += DEEPER * 10**6
    lines = confined(flooded(made, SAMPLE, 9), "export").stdout.splitlines()
    assert lines[1] == "app;main" + ";work" * (10**6 + 1) + " 1"


def test_a_trusted_capture_is_read_past_the_limit(confined):
    data = flooded(one_sample(), DEFINITIONS["mappings"], 16 * MIB)
    assert_refused(confined, data, "export")
    assert confined(data, "export", SONDE_TRUST_INPUT="1").stdout == "app;main;work 1\n"


def test_names_that_demangle_to_too_much_stay_mangled(confined):
    made = Builder()
    doubling = "".join(f"S_IS{n}_S{n}_E" for n in range(1, 6))
    for number in range(6000):
        made.write("function", image=made.once("image", path="/app"),
                   name=f"_Z5f{number:04}1aI500{'b' * 500}E{doubling}")
    said = confined(flooded(made.sample("main"), SAMPLE, 9), "report").stdout
    assert "some names stay mangled" in said


def test_an_archive_member_is_not_unpacked_past_its_pieces(confined):
    made = Builder().sample([Code("main", "/app#ab", file="/a.c", line=1)])
    data = flooded(made, SAMPLE, 9)
    member = cf.member_frames("binary ab /app", bytes(MIB), size=2048 * MIB)
    piece = member[member.index(struct.pack("<I", cf.PIECE)):]
    done = confined(data[:20] + member + piece * 2047 + data[20:], "annotate", "main", status=None)
    assert "is damaged in its binary ab /app" in done.stdout + done.stderr


def compressed(made, times):
    """The bytes of the recording, with its records compressed and repeated `times` times."""
    made.compress(pd.COMPRESSED, 60000)
    return made.head + made.body * times


def perf_samples(stack, size):
    made = pd.Recording("stack")
    made.sample(1, 0x1000, stack=stack)
    made.body *= 8 * MIB // len(made.body)
    return compressed(made, size // (8 * MIB))


def test_gigabytes_of_perf_samples_are_refused(confined):
    assert_refused(confined, perf_samples(bytes(8), 4096 * MIB), "report")


def test_perf_samples_with_more_stack_than_there_is_memory_open(confined):
    said = confined(perf_samples(bytes(60000), MAX_MEMORY), "info", "--format", "json").stdout
    assert json.loads(said)["samples"] == 139 * 96


def forking(mappings, children, kinds):
    made = pd.Recording()
    for number in range(mappings):
        made.map(1, "/none", 0x1000 * (number + 1))
    for pid in range(10_000, 10_000 + children):
        for kind in kinds:
            made.change(kind, struct.pack("<IIIIQ", pid, 1, pid, 1, 2), 2)
    made.sample(3, 0x1000)
    return compressed(made, 1)


FORK, EXIT = 7, 4


def test_perf_records_that_copy_every_mapping_are_refused(confined):
    assert_refused(confined, forking(3000, 5000, [FORK]), "report")


def test_a_recording_of_many_short_children_opens(confined):
    said = confined(forking(1000, 8000, [FORK, EXIT]), "info", "--format", "json").stdout
    assert json.loads(said)["samples"] == 1


def test_perf_samples_that_each_make_a_deep_stack_are_refused(confined):
    made = pd.Recording("callchain")
    for number in range(600):
        made.sample(1, 2**63, [pd.IN_KERNEL, *[2**63] * 4000, 2**63 + number], mode=pd.KERNEL)
    assert_refused(confined, compressed(made, 1), "report")


def notes_for(sonde, confined, section, content):
    """The notes on a sample in a program that has this section."""
    (sonde.folder / "content").write_bytes(content)
    program = sonde.compile("three_to_one.c", "-s", "-Wl,--build-id=0x" + "ab" * 20)
    run(["objcopy", f"--add-section={section}={sonde.folder}/content", program])
    made = pd.Recording()
    made.map(1, program, 0x10000, 0x10000, build_id=b"\xab" * 20)
    made.sample(2, 0x11100)
    return " ".join(json.loads(confined(bytes(made), "info", "--format", "json").stdout)["notes"])


def test_a_bomb_in_mini_debug_info_is_left_packed(sonde, confined):
    bomb = lzma.compress(b"\x7fELF\2\1\1" + bytes(16 * MIB), preset=0)
    assert "malformed in its symbol table" in notes_for(sonde, confined, ".gnu_debugdata", bomb)


def test_a_bomb_in_a_debug_section_is_left_packed(sonde, confined):
    packer = zlib.compressobj(9)
    first, later = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    bomb = b"ZLIB" + struct.pack(">Q", 600 * MIB) + first + later * 599
    assert "too large for its size" in notes_for(sonde, confined, ".zdebug_info", bomb)


def test_repeated_trace_records_cost_the_same_however_many_events_there_are(confined):
    made = Builder(event=None)
    for _ in range(2000):
        made.write("event", name="e", unit="u")
    made.flush()
    made.write("trace")
    block = cf.compress(made.block * 50000)
    data = bytes(made.data) + block * 400
    assert json.loads(confined(data, "info", "--format", "json").stdout)["samples"] == 0
