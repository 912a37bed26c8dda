"""Session directories with known figures, for the tests of OProfile's report tools.

Slice(separate="lib").ran("main;mix", 600).into(sonde)
assert "mix" in tool(sonde, "opreport", "-l").stdout
"""

import os

from support.capture_format import Builder, Code

CYCLES = "CPU_CLK_UNHALTED:100000:0:1:1"
MISSES = "LLC_MISSES:6000:0x41:1:1"
NATIVE = {
    "CPU_CLK_UNHALTED": ("cycles", "cycles"),
    "LLC_MISSES": ("cache-misses", "events"),
    "L2_RQSTS": ("cache-references", "events"),
    "TIMER": ("cpu-clock", "nanoseconds"),
}
DEMO, LIBU = "/opt/demo/demo", "/lib/libu.so"


def tool(sonde, *args, **options):
    """Runs one of OProfile's commands in the test's folder, which is also its home."""
    return sonde.run(*args, env=os.environ | {"HOME": str(sonde.folder)}, **options)


class Slice(Builder):
    """A capture as opcontrol or operf would write it. `settings` are as in daemonrc."""

    def __init__(self, events=(CYCLES,), separate="lib,kernel", **settings):
        super().__init__(event=None)
        settings |= {"NR_CHOSEN": len(events), "CPU_NAME": "AMD64 generic", "CPU_MHZ": 2400}
        settings |= {f"CHOSEN_EVENTS_{i}": event for i, event in enumerate(events)}
        settings |= {f"SEPARATE_{what.upper()}": 1 for what in separate.split(",")}
        for name, value in settings.items():
            self.write("setting", name=name, value=str(value))
        for event in events:
            name, unit = NATIVE[event.split(":")[0]]
            rate = dict(frequency_hz=1000) if event == "TIMER" else dict(period=6000, hardware=True)
            self.write("event", name=name, unit=unit, **rate)

    def ran(self, frames, count=1, *, event=0, cpu=0, pid=10, tid=None, program=DEMO, **stack):
        """`frames` is "outer;inner", in `program`, or a list of names and Code."""
        frames = frames.split(";") if isinstance(frames, str) else frames
        frames = [Code(each, program) if isinstance(each, str) else each for each in frames]
        process = os.path.basename(program or "kworker")[:15]
        task = self.task(pid, tid, process=process, program=program)
        where = dict(task=task, cpu=cpu, event=event + 1, stack=self.stack(frames, **stack))
        self.write("sample", time_ns=self.time_ns, weight=count, repeats=count - 1, **where)
        self.time_ns += count * 10**6
        return self

    def into(self, sonde, session="current", directory="oprofile_data"):
        """Saves it as the next slice of a session, and returns its path."""
        folder = sonde.folder / directory / "samples" / session
        folder.mkdir(parents=True, exist_ok=True)
        return self.save(folder / f"{len(list(folder.iterdir())):04}.data")


def demo_slice(mix=600, fill=300, scan=100, **setup):
    """main() calls scan(), which calls mix(), and fill() in a library."""
    outer = [Code("main", DEMO, 0x1200), Code("scan", DEMO, 0x1180, file="/src/demo.c", declared=9)]
    in_mix = Code("mix", DEMO, 0x1139, file="/src/demo.c", declared=4, line=6)
    made = Slice(**setup)
    for inner, count in [([in_mix._replace(offset=0x22)], mix // 4),
                         ([in_mix._replace(offset=0x10)], mix - mix // 4),
                         ([Code("fill", LIBU, 0x10F9)], fill), ([], scan)]:
        if count:
            made.ran(outer + inner, count)
    return made
