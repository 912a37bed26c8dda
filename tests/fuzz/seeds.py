"""The seed corpus of each fuzz target, which includes regression inputs."""

import struct

import go_seeds
import python_seeds
import v8_seeds
from support import capture_format as cf
from support.capture_format import Code, leb128
from support.synthetic import perf_data as pd
from support.synthetic.wake_captures import HOLDER, LOCK, NAP, TICK, WakeBuilder, unlock

X86_64, AUDIT_X86_64, AARCH64 = 62, 0xC000003E, 183
WAKERS, TIMELINE, PER_INSTRUCTION, FILTER, BRANCHES = 9, 0x10, 0x20, 0x40, 0x80
MAIN = Code("main", start=0x1000, offset=4, file="a.c", line=3, inlined=(Code("_Z4stepi"),))
PARSE = Code("parse", "/lib/libp.so#abcd", 0x2000, 8, "p.c", 5, 9)


def samples():
    made = cf.Builder()
    made.write("setting", name="CALLGRAPH", value="2")
    made.sample([MAIN, PARSE], count=2).sample([PARSE, Code("idle", "[kernel]")], root=cf.TRUNCATED)
    made.sample([MAIN], pid=11, cpu=1)
    made.write("sample", task=1, event=1, stack=4, waiting=1, repeats=2, weight=3000)
    made.write("mapping", pid=10, start=0x550000, image=1, size=0x4000)
    made.write("loss", count=2)
    made.write("note", text="a note")
    made.write("tally", event=1, count=9, unseen_ns=10**8, unseen_cause="a cause")
    return made


def trace():
    made = cf.Builder(event=None)
    made.write("trace", has_stacks=1)
    call = dict(task=made.task(), stack=made.stack([MAIN]), abi=AUDIT_X86_64, duration_ns=5)
    made.write("syscall", number=257, arg1=64, copies=copy(64, b"/etc\0"), **call)
    made.write("syscall", number=0, state=cf.OPEN, **call)
    made.write("signal", task=1, number=2, siginfo=bytes(24))
    made.write("exit", task=1)
    return made


def calls():
    made = cf.ExactBuilder(cf.CALLS)
    made.count("cost", frame=MAIN, count=5).count("cost", frame=PARSE, count=7)
    made.count("context", stack=[MAIN, PARSE], calls=1, instructions=7)
    made.count("arc", site=MAIN, callee=PARSE, calls=1, inclusive=7)
    made.count("total", function=MAIN, inclusive=12)
    return made.count("jump", **{"from": PARSE}, to=MAIN, is_conditional=1, count=2)


def branches():
    made = cf.ExactBuilder(cf.BRANCHES)
    runs = [made.run(MAIN, MAIN, "call"), made.run(PARSE, PARSE, "return")]
    made.branches(runs, fresh=True).write("reset")
    return made.branches(runs * 9).branches(runs, skipped=3, tid=11)


def waits():
    made = WakeBuilder(min_wait_ns=1000).sample([MAIN])
    made.wait(LOCK, 0, 5, piece=2).wait(NAP, 1, 3, tid=12).wake(cf.THREAD, unlock("hold"), HOLDER)
    return made.wake(cf.TIMER, TICK, tid=12).wait(LOCK, 6, 7).wake(9).wait([MAIN], 8, 9)


def scripts():
    run = Code("run", is_runtime=True)
    outer = [run, cf.script("<module>", "/a/__init__.py", 2, 1), run]
    inner = [*outer, cf.script("<module>", "/b/a/__init__.py", 3, 1), run]
    made = WakeBuilder().sample(outer).sample(inner).sample(inner[:-1]).sample([run])
    made.sample([cf.script("a.B.main", "a/B.java", language="java"),
                 Code("main.f", native_language="go")])
    return made.wait(outer + NAP, 5, 7).wake(cf.THREAD, inner, HOLDER)


def blocks():
    for made in samples(), waits(), scripts(), trace(), calls(), branches():
        made.write("end", duration_ns=10**9, cpu_ns=10**9)
        yield bytes(made.block)


def records():
    choices = [0, 1 | FILTER, 2 | PER_INSTRUCTION, 4 | TIMELINE, 7, 8 | BRANCHES, WAKERS,
               WAKERS + 2 | PER_INSTRUCTION | FILTER, WAKERS + 4 | TIMELINE]
    return [bytes([choice]) + block for block in blocks() for choice in choices]


def stored(data):
    """A zstd frame with neither compression nor a checksum."""
    return struct.pack("<IBI", 0xFD2FB528, 0xA0, len(data)) + (
        len(data) << 3 | 1).to_bytes(3, "little") + data


def container():
    header, member = cf.Writer().data, cf.member_frames("source - a.c", b"int x;\n" * 9)
    return [header + front + pack(block) for block in blocks()
            for front, pack in ((b"", stored), (member, cf.compress))]


def sectioned(made):
    """The same recording as perf writes it to a file, with build ids and a command line."""
    attr = made.head[24:152] + pd.words(104 + 144, 8) + pd.words(7)
    build_id = pd.record(0, bytes(4) + b"\1" * 24 + pd.padded("/none"))
    command = struct.pack("<II", 1, 8) + pd.padded("app")
    start = 104 + len(attr)
    after = start + len(made.body) + 32
    header = pd.words(104, 144, 104, 144, start, len(made.body), 0, 0, 1 << 2 | 1 << 11, 0, 0, 0)
    table = pd.words(after, len(build_id), after + len(build_id), len(command))
    return b"PERFILE2" + header + attr + made.body + table + build_id + command


def perf_data():
    found = []
    for fields, packing in [(["callchain"], None), (pd.FIELD_NAMES, None),
                            (["branches", "period"], pd.COMPRESSED), (["cpu"], pd.COMPRESSED2)]:
        made = pd.Recording(*fields, branch_type=pd.ANY, register_mask=0x1C0,
                            tracepoint=0 if packing else 5)
        made.describe_tracepoints("probe_app", enter=5, leave=6)
        made.change(pd.MMAP2, pd.words(1 << 32 | 1, 0x5000, 0x1000, 0, 8, 99, 7, 5)
                    + pd.padded("/leaked"), 2, pd.USER | pd.HAS_BUILD_ID)
        for time, cookie in (7, 1), (8, 2), (9, 2), (11, 3):
            chain = [pd.IN_KERNEL, 2**63, pd.USER_DEFERRED, cookie]
            made.sample(time, 2**63, chain, mode=pd.KERNEL)
        made.deferred(10, 2, 0x1010, 0x3000)
        made.change(40, b"", 10)
        made.name(1, "app")
        made.map(2, "/none", 0x1000, build_id=b"\1" * 20)
        made.map(2, "//anon", 0x3000)
        made.change(pd.LOST, pd.words(7, 2), 3)
        made.change(7, struct.pack("<IIIIQ", 2, 1, 2, 1, 4), 4)  # a fork
        made.sample(6, 0x1010, [pd.IN_KERNEL, 2**63, pd.IN_USER, 0x1010, 0x3000],
                    [(0x1004, 0x1010, 0), (0x3000, 0x1000, 1)], [0x7010, 0x7000, 0x1010])
        made.body += pd.record(pd.FINISHED_ROUND)
        made.sample(5, 0x3004)
        if packing:
            made.compress(packing, 64)
        found += [bytes(made), sectioned(made)]
    return found


def elf(machine, sections):
    """A file that is loaded whole at 0. Each section is (name, type, link, bytes), 256 apart."""
    names = b"\0" + b"".join(name.encode() + b"\0" for name, *_ in sections) + b".shstrtab\0"
    body, table = b"", bytes(64)
    for name, kind, link, data in [*sections, (".shstrtab", 3, 0, names)]:
        at = 256 + len(body)
        table += struct.pack("<IIQQQQIIQQ", names.index(name.encode() + b"\0"), kind,
                             6 if name == ".text" else 0, at, at, len(data), link, 0, 1,
                             24 * (kind == 2))
        body += data + bytes(-len(data) % 256)
    head = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQIHHHHHH", 3, machine, 1, 0, 64, 256 + len(body), 0, 64, 56, 1, 64,
        len(sections) + 2, len(sections) + 1)
    head += struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, 256 + len(body), 256 + len(body), 4096)
    return head.ljust(256, b"\0") + body + table


def entry(body):
    body += bytes(-len(body) % 4)
    return struct.pack("<I", len(body)) + body


X86_CODE = [
    "55 4889e5 53 4883ec18 e8f2ffffff 85c0 7402 ebf5 4883c418 5b 5d c3",
    "f30f1efa 4154 4881ec00010000 4883e4f0 ffd0 488d65f8 c9 e9e0ffffff",
    "ff3502100000 ff2504100000 0f1f4000 ff2502100000 6800000000 e9e0ffffff",
    "48c7c00f000000 0f05",
]
AARCH64_CODE = [
    "d503233f a9be7bfd 910003fd f9000bf3 97fffffc 34000040 f9400bf3 a8c27bfd d50323bf d65f03c0",
    "d10403ff f90003fe d63f0020 54000041 f94003fe 910403ff 17fffffa",
    "a9bf7bf0 90000090 f947fe11 913fe210 d61f0220 d503201f 90000090 f9400211 91000210 d61f0220",
    "d2801168 d4000001",
]


def x86_64(text):
    return bytes.fromhex(text)


def aarch64(text):
    return b"".join(bytes.fromhex(word)[::-1] for word in text.split())


def functions(pack, texts):
    return [bytes([pc]) + pack(text) for text in texts for pc in (0, 4, 14, 20)]


def cfi():
    found = []
    stack = pd.words(0x7020, 0x10E, 0x7030, 0x114, 0x10E, 0, 0x114, 0)
    symbols = bytes(24) + struct.pack("<IBBHQQ", 1, 0x12, 0, 1, 256, 40)
    for machine, code, ra, sp in [(X86_64, x86_64(X86_CODE[0]), 16, 7),
                                  (AARCH64, aarch64(AARCH64_CODE[0]), 30, 31)]:
        first_row = bytes([1, 0x78, ra, 1, 3, 0x0C, sp, 8, 0x80 | ra, 1])
        for rules in ["41 0e10 8602 43 0d06 0a 44 0b", "0f03 770806 1003 027708 0906 03", "0710"]:
            cie = entry(bytes(4) + b"\1zR\0" + first_row)
            fde = entry(struct.pack("<IIIB", len(cie) + 4, 256, 40, 0) + bytes.fromhex(rules))
            file = elf(machine, [(".text", 1, 0, code), (".eh_frame", 1, 0, cie + fde + bytes(4)),
                                 (".symtab", 2, 4, symbols), (".strtab", 3, 0, b"\0work\0")])
            found.append(struct.pack("<HB", 0x108, len(stack)) + stack + file)
    return found


def expression():
    """Each DWARF operation, with two operands on the stack."""
    return [bytes([0x77, 8, 0, 0x33, 0, 0, atom, 1, 0, 0x9F, 0, 0]) for atom in range(3, 0xA0)]


def copy(address, data, kind=0):
    return struct.pack("<QII", address, len(data), kind) + data


def syscall():
    numbers = b"".join(leb128(number, signed=True) for number in (3, 16, 2, 24, 32, 8, 2))
    memory = copy(16, pd.words(2, 8, 16, 1)) + copy(3, b"/etc", 2)
    return [struct.pack("<BH", number % 2, number) + numbers + memory for number in range(470)]


def make_pmus(folder):
    files = {"type": "4", "format/event": "config:0-7,32-35", "format/umask": "config:8-15",
             "format/ldlat": "config1:0-15", "events/loads": "event=0xcd,umask=1,ldlat=3",
             "events/loads.scale": "0.5", "events/loads.unit": "MiB"}
    for name, text in files.items():
        (folder / "cpu" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "cpu" / name).write_text(text + "\n")


def hotspot():
    """A pc in each blob's code, alone and with damage to the first 2 KiB, where the objects are."""
    pcs = [struct.pack("<H", blob * 256 + 72 + at) for blob in range(3) for at in range(19)]
    on_aarch64 = 0x8000
    pcs += [struct.pack("<H", on_aarch64 + blob * 256 + 72 + at)
            for blob in range(3) for at in range(0, 48, 4)]
    damage = [struct.pack("<HB", at, at % 251) for at in range(0, 2048, 3)]
    return pcs + [pcs[number % len(pcs)] + patch for number, patch in enumerate(damage)]


def jitdump():
    def record(kind, time, body):
        return struct.pack("<IIQ", kind, 16 + len(body), time) + body

    def load(time, start, name):
        fields = struct.pack("<8x4Q", start, start, 32, 0)
        return record(0, time, fields + name + b"\0" + bytes(range(32)))

    def lines(start, shift):
        rows = [struct.pack("<QII", start + shift + 8 * i, i + 1, 0) + name + b"\0"
                for i, name in enumerate([b"a.js", b"\xff", b"b.js"])]
        return record(2, 1, struct.pack("<QQ", start, len(rows)) + b"".join(rows))

    move = record(1, 30, struct.pack("<8x5Q", 0x2000, 0x1010, 0x2000, 32, 0))
    return [struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, flags) + lines(0x1000, shift)
            + load(10, 0x1000, b"first") + record(4, 15, bytes(24)) + load(20, 0x1010, b"second")
            + move + load(40, 0x1000, b"third") + record(3, 50, b"")
            for flags, shift in [(0, 0), (1, 64)]]


TARGETS = {
    "hotspot": hotspot,
    "records": records,
    "python": python_seeds.seeds,
    "v8": v8_seeds.seeds,
    "perf_data": perf_data,
    "container": container,
    "cfi": cfi,
    "go": lambda: go_seeds.seeds(elf),
    "expression": expression,
    "x86_64": lambda: functions(x86_64, X86_CODE),
    "aarch64": lambda: functions(aarch64, AARCH64_CODE),
    "syscall": syscall,
    "seccomp": lambda: [b"".join(struct.pack("<HBBI", *instruction) for instruction in [
        (0x20, 0, 0, 0), (0x54, 0, 0, 255), (0x15, 0, 1, 39), (0x05, 0, 0, 1), (0x16, 0, 0, 0),
        (0x06, 0, 0, 0x7fff0000)])],
    "selection": lambda: ["open,read*", "!%file,%net", "i386:open,all", "opne"],
    "jitdump": jitdump,
    "perf_map": lambda: ["1000 20 first\n1010 8 second\r\n0x2000 10 a b\n ff8 1010 all"],
    "event": lambda: ["cycles:upp,task-clock", "cpu/event=0x3c,umask=1,period=9/k", "r1a8:u",
                      "cpu/loads,freq=99/", "L1-dcache-load-misses", "any_call,u",
                      "faults/period=2/"],
    "op_event": lambda: ["default", "TIMER:100", "CPU_CLK_UNHALTED:100000:0:1:1",
                         "L2_RQSTS:9000:0xf1:0:1", "INST_RETIRED:0"],
    "specification": lambda: ["image:a\\,b,*.so*\ncpu:1,all\ntgid:7\n/bin/ls",
                              "event:TIMER\n{\nsession:old\n}\n{\narchive:a\nunit-mask:0x1\n}"],
    "names": lambda: [
        "std::vector<std::basic_string<char, std::char_traits<char>, std::allocator<char> >, "
        "std::allocator<int> >::operator<< <int>(std::map<int, int, std::less<int>, "
        "std::allocator<std::pair<int const, int> > > const&) const",
        "(anonymous namespace)::f[abi:cxx11](std::__cxx11::list<a, std::allocator<a> >)"
        "::{lambda()#1}",
        "<T as U>::\u00e9\u202e\033['"],
    "settings": lambda: ["\ufeff# note\r\nA = 1\n\nB=' x '\nA=\"2\"\n", "#\n\ufeff#A=1\n\ufeffB=2"],
    "moment": lambda: ["now", "yesterday", "2 hours ago", "-1.5d", "14:30:05.25", "@1700000000",
                       "2030-01-31 14:30Z", "2030-01-31T14:30:05"],
}
