"""Writes perf.data in pipe mode, for what the installed perf or this machine cannot record."""

import struct

from support.capture_format import compress

FIELD_NAMES = """ip tid time addr read callchain id cpu period stream_id raw branches registers
stack weight data_source identifier""".split()
FIELD = {name: 1 << bit for bit, name in enumerate(FIELD_NAMES)}
MMAP, LOST, COMM, THROTTLE, SAMPLE, MMAP2, LOST_SAMPLES = 1, 2, 3, 5, 9, 10, 13
EXIT, SWITCH, DEFERRED, TRACING_DATA = 4, 14, 22, 66
ATTR, FINISHED_ROUND, AUXTRACE, FEATURE, COMPRESSED, COMPRESSED2 = 64, 68, 71, 80, 81, 83
KERNEL, USER, EXEC, HAS_BUILD_ID = 1, 2, 1 << 13, 1 << 14
ANY, ANY_CALL, HW_INDEX, COUNTERS = 1 << 3, 1 << 4, 1 << 17, 1 << 19
IN_KERNEL, IN_USER, USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
PID = 1  # also a live process on this machine, whose /proc entry sonde must not read


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    return text.encode() + bytes(8 - len(text) % 8)


def record(kind, body=b"", misc=USER):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def tracing_data(system, ids):
    """perf's copy of the format files of some tracepoints. `ids` is by name."""
    def sized(text):
        return words(len(text)) + text.encode()

    data = b"\x17\x08\x44tracing0.6\0" + struct.pack("<BBI", 0, 8, 4096)
    data += b"header_page\0" + sized("a") + b"header_event\0" + sized("b")
    data += struct.pack("<II", 0, 1) + system.encode() + b"\0" + struct.pack("<I", len(ids))
    data += b"".join(sized(f"name: {name}\nID: {id}\nformat:\n") for name, id in ids.items())
    return data + bytes(16 - len(data) % 8)


class Recording:
    """A recording of cycles or of one tracepoint. Samples have ip, tid, time and `fields`."""

    def __init__(self, *fields, branch_type=0, register_mask=0, arch="x86_64", tracepoint=0):
        self.fields = {"ip", "tid", "time", *fields}
        self.branch_type = branch_type
        sample_type = sum(FIELD[name] for name in self.fields)
        read_format, sample_id_all = 0b11111, 1 << 18
        attr = struct.pack("<II", 2 if tracepoint else 0, 128)
        attr += words(tracepoint, 1000, sample_type, read_format, sample_id_all)
        attr += words(0, 0, 0, branch_type, register_mask)
        self.head = b"PERFILE2" + words(16) + record(ATTR, attr.ljust(128, b"\0") + words(7))
        for feature, text in (3, "elsewhere"), (4, "5.0.0"), (6, arch):
            string = struct.pack("<I", len(padded(text))) + padded(text)
            self.head += record(FEATURE, words(feature) + string)
        self.body = b""

    def chosen(self, **values):
        return b"".join(value for name, value in values.items() if name in self.fields)

    def change(self, kind, body, time, misc=USER):
        ids = self.chosen(id=words(7), stream_id=words(7), cpu=words(3), identifier=words(7))
        self.body += record(kind, body + struct.pack("<IIQ", PID, PID, time) + ids, misc)

    def name(self, time, comm, misc=USER):
        self.change(COMM, struct.pack("<II", PID, PID) + padded(comm), time, misc)

    def deferred(self, time, cookie, *frames):
        self.change(DEFERRED, words(cookie, len(frames), *frames), time)

    def describe_tracepoints(self, system, **ids):
        data = tracing_data(system, ids)
        self.head += record(TRACING_DATA, words(len(data))) + data

    def map(self, time, path, start, size=0x1000, build_id=None):
        place = struct.pack("<II", PID, PID) + words(start, size, 0)
        if not build_id:
            return self.change(MMAP, place + padded(str(path)), time)
        identity = struct.pack("<I20sII", len(build_id), build_id, 5, 2)
        return self.change(MMAP2, place + identity + padded(str(path)), time, USER | HAS_BUILD_ID)

    def sample(self, time, ip, chain=(), branches=(), registers=(), stack=bytes(8), mode=USER):
        """Branches are (from, to, flags), newest first."""
        entries = words(len(branches)) + words(5) * bool(self.branch_type & HW_INDEX)
        entries += b"".join(words(*branch) for branch in branches)
        entries += words(9) * len(branches) * bool(self.branch_type & COUNTERS)
        body = self.chosen(
            identifier=words(7),
            ip=words(ip),
            tid=struct.pack("<II", PID, PID),
            time=words(time),
            addr=words(11),
            id=words(7),
            stream_id=words(7),
            cpu=words(3),
            period=words(77),
            read=words(2, 12, 13, 14, 7, 0, 15, 8, 0),
            callchain=words(len(chain), *chain),
            raw=struct.pack("<I", 12) + bytes(range(12)),
            branches=entries,
            registers=words(2, *registers) if registers else words(0),
            stack=words(len(stack)) + stack + words(len(stack)),
            weight=words(16),
            data_source=words(17),
        )
        self.body += record(SAMPLE, body, mode)

    def compress(self, kind, piece):
        """Cuts one zstd stream into records of `piece` bytes."""
        stream, self.body = compress(self.body), b""
        for at in range(0, len(stream), piece):
            part = stream[at:][:piece]
            if kind == COMPRESSED2:
                part = words(len(part)) + part + bytes(-len(part) % 8)
            self.body += record(kind, part)

    def __bytes__(self):
        return self.head + self.body
