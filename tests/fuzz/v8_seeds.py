"""The memory of small Node processes, as v8.c reads it."""

import struct

MEMORY_AT, STACK_OFFSET = 0x100000, 7168
(ARRAY, BYTE_ARRAY, BYTECODE, CLOSURE, CODE, _, _, STREAM, _, MAP, _, SCOPE, SCRIPT, SHARED,
 WRAPPER) = range(129, 144)
NARROW, WIDE, CONS, SLICED = 8, 0, 9, 11
PROLOGUE, CALL = b"\x55\x48\x89\xe5\x56\x57\x50", b"\xff\xd1"
EPILOGUE = b"\x48\x89\xec\x5d\x41\x5a\x48\x8d\x24\xcc\x41\x52\xc3"
# The interpreter's call of a handler, and then a handler that calls a write barrier.
BUILTINS = b"\x4b\x8b\x0c\xd7" + CALL + EPILOGUE + b"\x75\x02\xff\xe1\x57" + CALL + b"\x5f\xeb\xf8"
# The same for aarch64, with a handler that then builds a frame, removes it and makes a tail call.
AARCH64_BUILTINS = struct.pack("<12I", 0xf8616aa2, 0xd63f0040, 0xa9bf7bff, 0x94000100, 0xa8c17bff,
                               0xb4000060, 0x94000100, 0xd4200000, 0xa9bf7bfd, 0x910003fd,
                               0xa8c17bfd, 0xd61f0220)
AARCH64, NODE_24 = 0x80, 3
# Two frames, and then a translation that repeats them.
TRANSLATIONS = b"\x0e\0\4\4" + b"\1\2\0\0\0" * 2 + b"\x0e\x0e\4\4\x2f"
HANDLER = 6 + len(EPILOGUE)


def smi(value):
    return value << 32


class Process:
    """Node 18, or else Node 24 or later."""

    def __init__(self, is_new):
        self.is_new, self.memory, self.used, self.maps = is_new, bytearray(7680), 1024, {}
        self.store(MEMORY_AT, {0: BUILTINS})
        self.maps[MAP] = MEMORY_AT + self.used + 1
        self.add(MAP, {12: MAP})

    def store(self, address, members):
        """Each member is a word or bytes, by its offset. Returns where they end."""
        end = 0
        for offset, value in members.items():
            data = value if isinstance(value, bytes) else struct.pack("<q", value)
            start = address - MEMORY_AT + offset
            self.memory[start:start + len(data)] = data
            end = max(end, offset + len(data))
        return end

    def add(self, kind, members):
        if kind not in self.maps:
            self.maps[kind] = self.add(MAP, {12: kind})
        address = MEMORY_AT + self.used
        self.used += (self.store(address, {0: self.maps[kind], **members}) + 15) // 16 * 16
        return address + 1

    def string(self, text, kind=NARROW):
        data = text.encode("latin-1" if kind == NARROW else "utf-16-le")
        return self.add(kind, {8: smi(len(data) // (1 if kind == NARROW else 2)), 16: data})

    def bytes(self, data):
        return self.add(BYTE_ARRAY, {8: smi(len(data)), 16: data})

    def array(self, items):
        return self.add(ARRAY, {8: smi(max(items) + 1),
                                **{16 + 8 * at: item for at, item in items.items()}})

    def function(self, name, script):
        """Returns its SharedFunctionInfo, its bytecode and a closure."""
        table, data = (24, 64) if self.is_new else (32, 56)
        bytecode = self.add(BYTECODE, {8: smi(7), table: self.bytes(b"\0\4\x08\x10"),
                                       data: b"\4\5\0\0\5\0\0"})
        if self.is_new:
            scope = self.add(SCOPE, {8: 0x7000, 32: smi(3), 48: name, 64: name})
            shared = self.add(SHARED, {8: bytecode, 24: scope, 40: script, 56: smi(1)})
        else:
            scope = self.add(SCOPE, {8: smi(0x7000), 32: name, 48: name, 56: smi(3)})
            shared = self.add(SHARED, {8: bytecode, 16: scope, 32: script, 48: smi(1)})
        return shared, bytecode, self.add(CLOSURE, {32 if self.is_new else 24: shared})

    def code(self, kind, data, table):
        """Returns the address of its instructions."""
        body = PROLOGUE + CALL + EPILOGUE
        header = struct.pack("<II", 1, 0x91) + bytes(4 * (kind == 11))  # Maglev's is longer
        safepoints = bytes(4 * self.is_new) + header + b"\x09\1\x0b\0"
        if not self.is_new:
            return self.add(CODE, {16: data, 24: table, 40: len(body), 48: kind,
                                   128: body + safepoints}) + 127
        code = self.add(CODE, {8: data, 16: table, 48: smi(kind), 56: len(body)})
        stream = self.add(STREAM, {8: code, 32: body + safepoints})
        self.store(code - 1, {32: stream, 40: stream + 31})
        return stream + 31


def seed(release, innermost):
    """A stack with an optimised, a baseline and an interpreted frame."""
    is_new = release > 0
    process = Process(is_new)
    source = process.add(CONS, {8: smi(8), 16: process.string("a\r\nb"),
                                24: process.string("\u2028c\nd", WIDE)})
    script = process.add(SCRIPT, {8: source, 16: process.string("file:///a%20b.js"), 64: smi(5)})
    sliced = process.add(SLICED, {8: smi(2), 16: process.string("abcd"), 24: smi(1)})
    shared, bytecode, closure = process.function(sliced, script)
    inlined = process.function(process.string("g\U0001f600", WIDE), script)[0]
    owner = process.add(WRAPPER, {8: shared}) if is_new else shared
    data = process.array({
        0: process.bytes(TRANSLATIONS), 2 + is_new: process.array({0: inlined | 2}),
        5 + is_new: smi(1), 6 + is_new: owner, 7 + is_new: process.bytes(struct.pack("<qq", 8, 0)),
        13: smi(14), 14: smi(10), 17: smi(12)})
    positions = b"" if release == NODE_24 else b"\4\4\x08\x80\x80\x80\x80\x10"
    optimized = process.code(11 if release == NODE_24 else 13, data, process.bytes(positions))
    baseline = process.code(10 if release == NODE_24 else 11, bytecode, process.bytes(b"\x09\2\3"))
    fp = first_fp = MEMORY_AT + STACK_OFFSET + 56
    process.store(MEMORY_AT + STACK_OFFSET, {0: optimized + 10})
    for caller in (baseline + 11, MEMORY_AT + 6, 0):
        process.store(fp, {-40: smi(66), -32: bytecode, -16: closure, -8: closure, 0: fp + 64,
                           8: caller})
        fp += 64
    pc = HANDLER if innermost is None else optimized + innermost - MEMORY_AT
    return struct.pack("<BHH", release, pc, first_fp - MEMORY_AT) + process.memory


def aarch64_seed(pc):
    data = bytearray(seed(NODE_24, None))
    struct.pack_into("<BH", data, 0, AARCH64 | NODE_24, pc)
    data[5:5 + len(AARCH64_BUILTINS)] = AARCH64_BUILTINS
    return bytes(data)


def seeds():
    return [*(seed(release, innermost) for release in (0, NODE_24, 5)
              for innermost in (None, 0, 7, 13)), *map(aarch64_seed, (8, 12, 40))]
