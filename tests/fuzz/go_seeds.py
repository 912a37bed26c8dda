"""A tiny Go program for x86-64 with a thread on its system stack, as go.c reads it."""

import struct

from support.capture_format import leb128

X86_64 = 62
TEXT, TABLE, TREE, G0, M, CURG, STACK = 0x100, 0x200, 0x900, 0xC00, 0xD00, 0xE00, 0xF00
SYSTEM_SP, GOROUTINE_SP = STACK + 0x10, STACK + 0x80
OUTERMOST, SWITCHES, ASSEMBLY = 1, 6, 4
SWITCH = "488b6038 ffd7 488b6038 c3"  # load sp, call, load sp, return
# Each takes 16 bytes.
FUNCTIONS = [
    ("main.leaf[go.shape.int]", 0, "90 90 c3"),
    ("runtime.systemstack", SWITCHES, SWITCH),
    ("runtime.mcall", SWITCHES, SWITCH),
    ("runtime.asmcgocall", SWITCHES, SWITCH),
    ("runtime.cgocallback", SWITCHES, SWITCH),
    ("runtime.asyncPreempt", ASSEMBLY, "90 90 90 90 ffd7 c3"),
    ("runtime.clone", SWITCHES, "0f05 7401 c3 90 ffd7"),
    ("runtime.gcBgMarkWorker", 0, "90 e89affffff c3"),
    ("runtime.gcBgMarkWorker.func2", 0, "90 c3"),
    ("runtime.goexit", OUTERMOST | ASSEMBLY, "90 ffd7"),
    ("setg_gcc", ASSEMBLY, "6448893c25f8ffffff c3"),
]


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def runs(*changes):
    return b"".join(leb128(2 * value if value >= 0 else ~(2 * value)) + leb128(length)
                    for value, length in changes) + b"\0"


def function_table(is_new):
    names = b"\0" + b"".join(name.encode() + b"\0" for name, _, _ in FUNCTIONS)
    zero, inlined = runs((1, 16)), runs((0, 1), (1, 1), (-1, 14))
    index, records = b"", b""
    for number, (name, flags, _) in enumerate(FUNCTIONS):
        index += struct.pack("<II", 16 * number, 8 * len(FUNCTIONS) + 4 + len(records))
        records += struct.pack("<II8x5I", 16 * number, names.index(name.encode() + b"\0"), 1, 1, 1,
                               3, 0) + struct.pack("<I", 7) * is_new
        records += struct.pack("<xBxB8xI12xi", flags, 4, 0 if number else 1 + len(zero),
                               -1 if number else 0)
    parts = [names, bytes(4), b"a.go\0", b"\0" + zero + inlined,
             index + struct.pack("<I", 16 * len(FUNCTIONS)) + records]
    offsets = [72 + sum(map(len, parts[:count])) for count in range(len(parts))]
    return (struct.pack("<I2xBB", 0xFFFFFFF0 + is_new, 1, 8) +
            words(len(FUNCTIONS), 1, 0, *offsets) + b"".join(parts))


def program(elf, is_new, caller):
    code = b"".join(bytes.fromhex(text).ljust(16, b"\xcc") for _, _, text in FUNCTIONS)
    module = words(TABLE, TABLE + 72, *[0] * 19, TEXT + len(code), TEXT, TREE, *[0] * 24)
    version = b"go1.26" if is_new else b"go1.18"
    memory = {
        G0: words(STACK, STACK + 0x40, 0, 0, 0, 0, M, SYSTEM_SP + 8),
        M: words(G0, *[0] * 22, CURG, CURG),
        CURG: words(STACK + 0x40, STACK + 0x100, 0, 0, 0, 0, M, GOROUTINE_SP, TEXT + 0x76),
        SYSTEM_SP: words(TEXT + 16 * caller + 6, 0x80, CURG, 0, 0, 0, 0x80, CURG),
        GOROUTINE_SP: words(TEXT + 0x76, TEXT + 0x91),
    }
    data = bytearray(0x800)
    for address, content in memory.items():
        data[address - G0:address - G0 + len(content)] = content
    return elf(X86_64, [
        (".text", 1, 0, code),
        (".gopclntab", 1, 0, function_table(is_new).ljust(0x600, b"\0")),
        (".go.buildinfo", 1, 0, bytes(32) + bytes([len(version)]) + version),
        (".rodata", 1, 0, bytes(4 if is_new else 12) + struct.pack("<III", 1, 0, 3)),
        (".noptrdata", 1, 0, module),
        (".data", 1, 0, bytes(data))])


def seeds(elf):
    return [struct.pack("<BHHH", caller % 2, pc, SYSTEM_SP, G0) + program(elf, is_new, caller)
            for is_new in (False, True) for caller in range(1, 7) for pc in (TEXT + 1, TEXT + 0x80)]
