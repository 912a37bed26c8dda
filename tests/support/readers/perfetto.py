"""Reads a Perfetto trace by the rules that its .proto files state, and checks them on the way."""

import collections
from dataclasses import dataclass, field

from support.capture_format import Cursor

BEGIN, END, INSTANT = 1, 2, 3
STATE_CLEARED, NEEDS_STATE = 1, 2


def message(data):
    """The values of each field, by its number."""
    fields, cursor = collections.defaultdict(list), Cursor(data)
    while cursor.left():
        number, wire_type = divmod(cursor.number(), 8)
        fields[number].append({0: cursor.number, 2: cursor.counted}[wire_type]())
        assert cursor.left() >= 0
    return fields


@dataclass
class Event:
    path: tuple  # the names of the slices around it, then its own
    start: int
    details: dict
    end: int = None  # for a slice
    own: int = 0  # self time: its duration less that of its children

    @property
    def name(self):
        return self.path[-1]


@dataclass
class Track:
    name: str
    pid: int = None
    tid: int = None
    events: list = field(default_factory=list)
    open: list = field(default_factory=list)
    now: int = 0

    def outline(self):
        return [(";".join(event.path), event.start, event.end) for event in self.events]


class Trace:
    def __init__(self, data):
        self.tracks, self.interned = {}, collections.defaultdict(dict)
        for index, packet in enumerate(map(message, message(data)[1])):
            assert packet[10] == [1] and packet[13] == [NEEDS_STATE if index else STATE_CLEARED]
            for tables in map(message, packet[12]):
                self.intern(tables)
            for track in map(message, packet[60]):
                self.describe(track)
            for event in map(message, packet[11]):
                self.add(event, *packet[8])
        assert not any(track.open for track in self.tracks.values())
        self.threads = {track.tid: track for track in self.tracks.values() if track.tid}
        self.events = [event for track in self.threads.values() for event in track.events]
        [[self.about]] = [track.events for track in self.tracks.values() if not track.pid]

    def intern(self, tables):
        for table, items in tables.items():
            for item in map(message, items):
                assert item[1][0] and item[1][0] not in self.interned[table]
                self.interned[table][item[1][0]] = item[2]

    def describe(self, descriptor):
        track = self.tracks.setdefault(descriptor[1][0], Track(b"".join(descriptor[2]).decode()))
        for process in map(message, descriptor[3]):
            track.pid, track.name = process[1][0], process[6][0].decode()
        for thread in map(message, descriptor[4]):
            track.pid, track.tid, track.name = thread[1][0], thread[2][0], thread[5][0].decode()

    def details(self, event):
        found = {note[10][0].decode(): note[3][0] if note[3] else note[6][0].decode()
                 for note in map(message, event[4])}
        functions, frames, stacks = (self.interned[table] for table in (5, 6, 7))
        for stack in event[56]:
            found["stack"] = [functions[frames[frame][0]][0].decode() for frame in stacks[stack]]
        return found

    def add(self, event, time):
        track, [kind] = self.tracks[event[11][0]], event[9]
        assert time >= track.now
        if track.open:
            track.open[-1].own += time - track.now
        track.now = time
        if kind == END:
            track.open.pop().end = time
            return
        outer = track.open[-1].path if track.open else ()
        name = self.interned[2][event[10][0]][0].decode()
        track.events.append(Event((*outer, name), time, self.details(event)))
        if kind == BEGIN:
            track.open.append(track.events[-1])

    def total(self, name):
        return sum(event.own for event in self.events if name in event.path)


def export(sonde, *words):
    sonde.run("export", "-o", "out.pftrace", *words)
    return Trace((sonde.folder / "out.pftrace").read_bytes())
