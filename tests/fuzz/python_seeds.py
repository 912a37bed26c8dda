"""The memory of small Python processes, as python.c reads it."""

import struct

MEMORY_AT, CODE_TYPE, THREAD_POINTER = 0x10000, 0x777, 0x5000
C_STACK = MEMORY_AT + 7 * 1024
# The words of _Py_DebugOffsets in 3.13, by index.
OFFSETS_3_13 = {5: 600, 8: 0, 9: 8, 21: 8, 23: 72, 24: 152, 25: 160, 29: 8, 30: 0, 31: 56, 33: 70,
                35: 112, 37: 128, 38: 136, 39: 68, 43: 200, 45: 8, 69: 16, 70: 40}


class Process:
    def __init__(self, minor):
        self.minor, self.memory, self.used = minor, bytearray(8000), 640

    def store(self, address, members):
        """Each member is a word or bytes, by its offset."""
        for offset, value in members.items():
            data = value if isinstance(value, bytes) else struct.pack("<q", value)
            start = address - MEMORY_AT + offset
            self.memory[start:start + len(data)] = data
        return address

    def add(self, members, size=0):
        address = self.store(MEMORY_AT + self.used, members)
        self.used += (max(max(members) + 32, size) + 15) // 16 * 16
        return address

    def string(self, text):
        return self.add({16: len(text), 24: -1, 32: 0x64, 40 if self.minor > 11 else 48: text})

    def code(self, name, lines, more=None):
        first_line, file, name_at, table = {9: (40, 104, 112, 120), 10: (40, 104, 112, 120),
                                            11: (72, 112, 128, 136),
                                            13: (68, 112, 128, 136)}[self.minor]
        return self.add({8: CODE_TYPE, first_line: b"\7", file: self.string(b"a.py"),
                         name_at: self.string(name), table: self.add({16: len(lines), 32: lines}),
                         **(more or {})})

    def dict(self, value):
        return self.add({16: 1, 32: self.add({8: 8, 32: 1, 64: value}), 40: 0})

    def type(self, name, flags=0):
        return self.add({24: self.add({0: name}), 168: flags}, size=300)

    def seed(self):
        return bytes([self.minor]) + self.memory


def with_frame_objects(minor):
    """A method, which has a nested function."""
    process = Process(minor)
    nested = process.code(b"g", b"\2\1\4\xff", {36: b"\x11"})
    constants = process.add({16: 2, 24: nested, 32: process.string(b"A.f.<locals>.g")})
    code = process.code(b"f", b"\0\1\6\x80\4\2", {36: b"\1", 56: constants})
    scope = process.add({16: 1, 40: 0})
    code_at, globals_at, name_at = (16, 24, 104) if minor < 10 else (48, 16, 40)
    function = process.add({8: process.type(b"function"), code_at: code, globals_at: scope,
                            name_at: process.string(b"A.f")}, size=112)
    owner = process.add({8: process.type(b"type", 1 << 31), 264: process.dict(function)})
    process.store(scope, {32: process.add({8: 8, 32: 1, 64: owner})})
    outer = process.add({32: code, 48: scope, 104: 2})
    state = process.add({24: process.add({24: outer, 32: nested, 48: scope, 104: 4}),
                         176: THREAD_POINTER})
    process.store(MEMORY_AT, {32: process.add({8: state})})
    return process.seed()


LOCATIONS = b"\x80\0\xd9\4\x08\xe8\x43\1\xf1\3\1\2\2\xf8"


def with_cframes():
    process = Process(11)
    code = process.code(b"f", LOCATIONS)
    outer = process.add({32: code, 56: code + 186})
    inner = process.add({32: code, 48: outer, 56: code + 190})
    cframe = process.store(C_STACK + 520, {8: outer, 16: process.add({16: 0})})
    state = process.add({56: process.store(C_STACK, {8: inner, 16: cframe}), 152: THREAD_POINTER})
    process.store(MEMORY_AT, {40: process.add({16: state})})
    return process.seed()


def with_shims():
    process = Process(13)
    code = process.code(b"f", LOCATIONS)
    frame = process.add({0: code, 8: process.store(C_STACK, {70: b"\3"}), 56: code + 204})
    state = process.add({72: frame, 152: THREAD_POINTER})
    process.store(MEMORY_AT, {8 * index: offset for index, offset in OFFSETS_3_13.items()})
    process.store(MEMORY_AT, {600: process.add({8: state})})
    return process.seed()


def seeds():
    return [with_frame_objects(9), with_frame_objects(10), with_cframes(), with_shims()]
