"""Saved traces of system calls whose every figure is known."""

import struct

from support.capture_format import RETURNED, WHOLE, Builder

X86_64 = 0xC000003E
NUMBERS = {"read": 0, "close": 3, "getpid": 39, "wait4": 61, "exit_group": 231, "openat": 257}
AT_FDCWD = 2**64 - 100


class TraceBuilder(Builder):
    """Times are in milliseconds from the start of the trace."""

    START_NS = 7 * 10**6

    def __init__(self):
        super().__init__()
        self.write("trace", start_ns=self.START_NS, has_stacks=1)

    def event(self, kind, ms, tid=10, comm="app", **fields):
        task = self.once("task", pid=tid, tid=tid, comm=comm, process_comm=comm)
        self.time_ns = self.START_NS + round(ms * 10**6)
        self.write(kind, time_ns=self.time_ns, task=task, **fields)

    def call(self, name, ms, took=0, args=(), result=0, frames=None, root=WHOLE, **fields):
        """With a `path`, the arguments are those of an openat."""
        if path := fields.pop("path", None):
            args = (AT_FDCWD, 0x1000)
            fields["copies"] = struct.pack("<QII", 0x1000, len(path) + 1, 0) + path + b"\0"
        fields = {"state": RETURNED, **{f"arg{i}": arg for i, arg in enumerate(args)}, **fields}
        stack = self.stack(frames, root) if frames else 0
        self.event("syscall", ms, duration_ns=round(took * 10**6), stack=stack, abi=X86_64,
                   number=NUMBERS[name], result=result % 2**64, **fields)
