"""Reads a flame graph as an XML parser sees it, without its script."""

import collections
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"
Frame = collections.namedtuple("Frame", "name details tone start weight x y width label")


def read_frame(group):
    name, *details = group.findtext(SVG + "title").split("\n")
    box = (float(group.find(SVG + "rect").get(key)) for key in ("x", "y", "width"))
    return Frame(name, " ".join(details), group.get("class"), int(group.get("data-start")),
                 int(group.get("data-weight")), *box, group.findtext(SVG + "text"))


class Flame:
    def __init__(self, text):
        self.root = ElementTree.fromstring(text.encode())
        self.header = "\n".join(self.root.find("*[@id='header']").itertext())
        self.frames = [read_frame(group) for group in self.root.find("*[@id='frames']")]

    def __getitem__(self, name):
        [frame] = [frame for frame in self.frames if frame.name == name]
        return frame

    def paths(self):
        """Each frame by its stack. It checks that every frame lies within its caller."""
        paths, callers = {}, []
        for frame in self.frames:
            callers = [caller for caller in callers if caller.y < frame.y]
            for caller in callers[-1:]:
                assert 0 <= frame.start - caller.start <= caller.weight - frame.weight
            callers.append(frame)
            paths[";".join(caller.name for caller in callers[1:])] = frame
        return paths


def shown(name):
    """One of the hostile names, as people see it."""
    return name.replace("\n", r"\x0a").replace("\udcff", r"\xff").replace("\x1b", r"\x1b")
