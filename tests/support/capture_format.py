"""A second reader and writer of captures, built from docs/reference/capture-format.md alone.

The tests use it to check that page, and to make captures whose every figure is known:

    made = Builder()
    made.sample("main;parse", count=3)
    made.sample(["main", script("App.run", "/srv/app.py", line=12), "malloc"])
    made.save(path)
"""

import collections
import ctypes
import struct

HEADER = struct.pack("<II8s", 0x184D2A55, 12, b"SONDECAP")
MEMBER, PIECE = 0x184D2A56, 0x184D2A57
WHOLE, TRUNCATED, KERNEL_ONLY = 1, 2, 3
FILE, KERNEL, ANONYMOUS, SCRIPT = 0, 1, 2, 3
RETURNED, UNFINISHED, OPEN = 0, 1, 2
CALLS, BRANCHES = 0, 1
UNKNOWN_WAKER, THREAD, OUTSIDER, TIMER, INTERRUPT = range(5)
BRANCH_KINDS = [None, *"conditional jump call return signal signal_return abort branch".split()]

# A field is NAME (a number), NAME:delta, NAME:bytes, or NAME:KIND (a reference).
LAYOUTS = {
    "string": "",
    "meta": "writer:string engine:string command:string host:string kernel:string arch:string "
    "monotonic_ns realtime_ns",
    "event": "name:string unit:string frequency_hz hardware user_only period branch_filter "
    "has_wakes min_wait_ns",
    "image": "kind path:string build_id:bytes checksum language:string",
    "task": "pid:delta tid:delta comm:string process_comm:string program:string",
    "mapping": "time_ns:delta pid:delta start image:image size file_offset address",
    "frame": "image:image is_return address:delta",
    "stack": "parent:stack frame:frame",
    "function": "image:image name:string start:delta size file:string line "
    "language:string is_runtime",
    "place": "frame:delta function:function file:string line",
    "sample": "time_ns:delta task:task cpu event:event weight:delta waiting stack:stack repeats",
    "loss": "time_ns:delta kind count",
    "note": "text:string",
    "end": "duration_ns exit_status cpu_ns unseen_ns unseen_cause:string idle_ns own_ns ending "
    "stopped_ns replaced replaced_in_kernel cut_by_limit thread_ns queued_ns stackless_ns thinned "
    "stopped_for_runtime missed_stop_for_runtime",
    "trace": "start_ns has_stacks",
    "syscall": "time_ns:delta duration_ns task:task stack:stack state continued abi:delta number "
    "arg0 arg1 arg2 arg3 arg4 arg5 result:delta copies:bytes",
    "signal": "time_ns:delta task:task number siginfo:bytes",
    "exit": "time_ns:delta task:task status",
    "exact": "kind sample_period last",
    "run": "first:frame from:frame address:delta size instructions kind is_indirect "
    "is_mispredicted",
    "branches": "time_ns:delta task:task is_fresh count skipped runs:bytes",
    "cost": "task:task frame:delta count:delta",
    "context": "task:task stack:stack calls instructions",
    "arc": "task:task site:delta callee:frame calls inclusive",
    "total": "task:task function:frame inclusive",
    "jump": "task:task from:delta to:delta is_conditional count",
    "reset": "time_ns",
    "tally": "event:event count unseen_ns unseen_cause:string",
    "setting": "name:string value:string",
    "unseen": "event:event cause ns",
    "start": "delay_ns",
    "wake": "task:task waker waker_task:task waker_stack:stack",
}
# The deltas that are ids of frames.
FRAME_DELTAS = {
    ("place", "frame"), ("cost", "frame"), ("arc", "site"), ("jump", "from"), ("jump", "to")
}
KINDS = dict(enumerate(LAYOUTS, 1))
NUMBERS = {kind: number for number, kind in KINDS.items()}
FIELDS = {kind: [f.partition(":")[::2] for f in text.split()] for kind, text in LAYOUTS.items()}

zstd = ctypes.CDLL("libzstd.so.1")
Size, Bytes = ctypes.c_size_t, ctypes.c_char_p
for name, result, arguments in [
    ("ZSTD_findFrameCompressedSize", Size, [Bytes, Size]),
    ("ZSTD_getFrameContentSize", ctypes.c_ulonglong, [Bytes, Size]),
    ("ZSTD_decompress", Size, [Bytes, Size, Bytes, Size]),
    ("ZSTD_createCCtx", ctypes.c_void_p, []),
    ("ZSTD_CCtx_setParameter", Size, [ctypes.c_void_p, ctypes.c_int, ctypes.c_int]),
    ("ZSTD_compress2", Size, [ctypes.c_void_p, Bytes, Size, Bytes, Size]),
]:
    getattr(zstd, name).restype, getattr(zstd, name).argtypes = result, arguments
ZSTD_CHECKSUM_FLAG = 201
compressor = zstd.ZSTD_createCCtx()
zstd.ZSTD_CCtx_setParameter(compressor, ZSTD_CHECKSUM_FLAG, 1)


def compress(block):
    out = ctypes.create_string_buffer(2 * len(block) + 128)
    size = zstd.ZSTD_compress2(compressor, out, len(out), bytes(block), len(block))
    return out.raw[:size]


def blocks(data):
    while data:
        size = zstd.ZSTD_findFrameCompressedSize(data, len(data))
        out = ctypes.create_string_buffer(zstd.ZSTD_getFrameContentSize(data, size))
        assert zstd.ZSTD_decompress(out, len(out), data, size) == len(out)
        yield out.raw
        data = data[size:]


def leb128(value, signed=False):
    out = bytearray()
    while not (-64 <= value < 64 if signed else value < 128):
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value & 0x7F])


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def left(self):
        return len(self.data) - self.at

    def number(self, signed=False):
        value = shift = 0
        while self.left():
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value
        return 0

    def counted(self):
        size = self.number()
        self.at += size
        return self.data[self.at - size:self.at]


def member_frames(name, data=b"", size=None, modified_ns=0):
    """The frames that put a file in an archive. `size` overrides the size in its header."""
    member = struct.pack("<QQ", modified_ns, len(data) if size is None else size)
    member += name.encode() + b"\0\0"
    piece = compress(data)
    return (struct.pack("<II", MEMBER, len(member)) + member
            + struct.pack("<II", PIECE, len(piece)) + piece)


def members(path):
    """The files in an archive, by name: their bytes, or as a str why they were left out."""
    data, at, found = path.read_bytes(), 20, {}
    while (frame := struct.unpack_from("<II", data, at))[0] in (MEMBER, PIECE):
        payload = data[at + 8:at + 8 + frame[1]]
        at += 8 + frame[1]
        if frame[0] == MEMBER:
            name, reason, _ = payload[16:].decode(errors="surrogateescape").split("\0")
            found[name] = reason or b""
        else:
            found[name] += next(blocks(payload))
    return found


def read(path):
    """The records of each kind, in a list whose index is the id. Strings are resolved."""
    data = path.read_bytes()
    assert data[:20] == HEADER + struct.pack("<I", 1)
    tables = {kind: [None] for kind in LAYOUTS}
    tables["stack"] += [None] * 3
    previous = collections.Counter()
    for block in map(Cursor, blocks(data[20:])):
        while block.left():
            kind, payload = KINDS.get(block.number()), Cursor(block.counted())
            if kind == "string":
                tables[kind].append(payload.data.decode(errors="surrogateescape"))
            elif kind:
                tables[kind].append(read_fields(kind, payload, tables, previous))
    return tables


def read_fields(kind, payload, tables, previous):
    record = {}
    for name, how in FIELDS[kind]:
        value = payload.counted() if how == "bytes" else payload.number(how == "delta")
        if how == "delta":
            value = previous[kind, name] = (previous[kind, name] + value) % 2**64
        elif how in tables and value:
            value = len(tables[how]) - 1 if value == 1 else value - 1
        record[name] = tables["string"][value] if how == "string" else value
    return record


def pack_runs(ids):
    words = [word for id in ids for word in ([id] if id < 2**15 else divmod(2**31 | id, 2**16))]
    return struct.pack(f"<{len(words)}H", *words)


class Writer:
    def __init__(self, version=1):
        self.data = HEADER + struct.pack("<I", version)
        self.block = bytearray()
        self.newest = collections.Counter(stack=3)
        self.previous = collections.Counter()
        self.strings = {None: 0}

    def raw(self, number, payload):
        self.block += leb128(number) + leb128(len(payload)) + payload

    def define(self, kind, payload):
        self.raw(NUMBERS[kind], payload)
        self.newest[kind] += 1
        return self.newest[kind]

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = self.define("string", text.encode(errors="surrogateescape"))
        return self.strings[text]

    def write(self, record_kind, extra=b"", **values):
        """Returns the record's id. Fields that are not given are 0."""
        payload = b""
        for name, how in FIELDS[record_kind]:
            value = self.string(values.get(name)) if how == "string" else values.get(name, 0)
            if name == "language" and not (value or values.get("is_runtime") or extra):
                break  # as sonde leaves it out
            if how == "bytes":
                payload += leb128(len(value or b"")) + (value or b"")
            elif how == "delta":
                change = (value - self.previous[record_kind, name] + 2**63) % 2**64 - 2**63
                payload += leb128(change, signed=True)
                self.previous[record_kind, name] = value
            else:
                payload += leb128(value + 1 if how and value else value)
        return self.define(record_kind, payload + extra)

    def flush(self):
        """Ends the block, and returns the size of the file so far."""
        if self.block:
            self.data += compress(self.block)
            self.block = bytearray()
        return len(self.data)


Code = collections.namedtuple(
    "Code",
    "name image start offset file declared line inlined language is_runtime native_language",
    defaults=("/opt/demo/app", None, 0, None, 0, 0, (), None, False, None),
)
Code.__doc__ = "A frame: `offset` bytes into a function, with more Code `inlined` there."


def script(name, file=None, line=0, declared=0, language="python"):
    """The Code for a place in a script: `line` of a function that starts at line `declared`."""
    return Code(name, f"[{language}]", file=file, declared=declared, line=line, language=language)


class Builder(Writer):
    """Writes a capture from stacks of names, a sample each millisecond."""

    def __init__(self, event="cpu-clock", unit="nanoseconds", command="./app --fast", version=1,
                 engine="perf", host="box", clocks=(0, 1700000000 * 10**9), **of_event):
        super().__init__(version)
        self.known, self.starts, self.time_ns = {}, {}, 0
        about = dict(writer="tests", engine=engine, host=host, kernel="6.1.0", arch="x86_64")
        self.write("meta", command=command, monotonic_ns=clocks[0], realtime_ns=clocks[1], **about)
        if event is not None:
            self.write("event", name=event, unit=unit, frequency_hz=1000, **of_event)

    def once(self, record_kind, **values):
        key = (record_kind, *values.items())
        if key not in self.known:
            self.known[key] = self.write(record_kind, **values)
        return self.known[key]

    def locate(self, code):
        """The id of the code's image, the start of its function, and its address."""
        if code.language:
            image = self.once("image", kind=SCRIPT, path=code.image, language=code.language)
            return image, 0, self.newest["frame"] + 1
        path, _, build_id = code.image.partition("#")
        kind = {"[kernel]": KERNEL, "[jit]": ANONYMOUS}.get(path, FILE)
        image = self.once("image", kind=kind, path=path, build_id=bytes.fromhex(build_id))
        start = code.start or self.starts.setdefault(code.name, 4096 * (len(self.starts) + 1))
        return image, start, start + code.offset

    def frame(self, code):
        code = Code(code) if isinstance(code, str) else code
        if code not in self.known:
            image, start, address = self.locate(code)
            frame = self.known[code] = self.write("frame", image=image, address=address)
            for level in (code, *code.inlined):
                declared = dict(name=level.name, file=level.file, line=level.declared)
                declared.update(language=code.native_language, is_runtime=code.is_runtime)
                function = self.once("function", image=image, start=start, **declared)
                where = dict(file=level.file, line=level.line)
                self.write("place", frame=frame, function=function, **where)
                start = 0
        return self.known[code]

    def stack(self, frames, root=WHOLE):
        stack = root
        for code in frames.split(";") if isinstance(frames, str) else frames:
            stack = self.once("stack", parent=stack, frame=self.frame(code))
        return stack

    def task(self, pid=10, tid=None, process="app", comm=None, program=None):
        names = dict(comm=process if comm is None else comm, process_comm=process)
        return self.once("task", pid=pid, tid=tid or pid, program=program, **names)

    def sample(self, frames, count=1, weight=10**6, root=WHOLE, cpu=0, pid=10, tid=None, **names):
        """`frames` is "outer;inner", or a list of names and Code. `names` go to task()."""
        stack = self.stack(frames, root)
        task = self.task(pid, tid, **names)
        for _ in range(count):
            when = dict(time_ns=self.time_ns, weight=weight)
            self.write("sample", task=task, cpu=cpu, event=1, stack=stack, **when)
            self.time_ns += 10**6
        return self

    def save(self, path, **end):
        self.write("end", duration_ns=self.time_ns, **end)
        self.flush()
        path.write_bytes(self.data)
        return path


class ExactBuilder(Builder):
    """Writes a capture of CALLS or BRANCHES. `who` is what task() takes."""

    LOADED_AT = 0x550000

    def __init__(self, kind, **exact):
        super().__init__(event=None, engine="exact")
        self.write("exact", kind=kind, **exact)
        self.time_ns = 5 * 10**6
        self.run_kinds = [None]

    def count(self, kind, who=(), **values):
        """A cost, context, arc, total or jump, given with names and Code rather than ids."""
        for name in values.keys() & {"frame", "site", "callee", "function", "from", "to"}:
            values[name] = self.frame(values[name])
        if "stack" in values:
            values["stack"] = self.stack(values["stack"], values.pop("root", WHOLE))
        self.write(kind, task=self.task(**dict(who)), **values)
        return self

    def run(self, first, last, kind, instructions=1):
        """`first` and `last` are Code with a `start`. The last instruction takes two bytes."""
        address = first.start + first.offset
        self.run_kinds.append(kind)
        return self.write(
            "run",
            **{"first": self.frame(first), "from": self.frame(last)},
            address=self.LOADED_AT + address,
            size=last.start + last.offset + 2 - address,
            instructions=instructions,
            kind=BRANCH_KINDS.index(kind),
        )

    def branches(self, runs, fresh=False, skipped=0, **who):
        count = sum(self.run_kinds[run] is not None for run in runs)
        values = dict(is_fresh=fresh, count=count, skipped=skipped, runs=pack_runs(runs))
        self.write("branches", task=self.task(**who), **values)
        return self
