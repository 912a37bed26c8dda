"""Names that would break an output which did not escape them, and a capture full of them."""

from support.capture_format import Builder, Code

# \udcff is written as the byte 0xff.
HOSTILE_NAMES = ['say "hi"', "it's", "a;b", "two\nlines", "</script><script>alert(1)</script>",
                 "]]><b>&amp;", "=SUM(A1)", "bad\udcffbyte", "\x1b[31mred", "back\\slash %s"]


def hostile_capture(path):
    """Name number N has N + 1 samples, as a function below main, its file and its thread's name."""
    made = Builder(command=" ".join(HOSTILE_NAMES))
    for number, name in enumerate(HOSTILE_NAMES):
        code = Code(name, f"/opt/{name.replace('/', '')}", file=f"{name}.c", declared=1, line=2)
        made.sample(["main", code], number + 1, tid=11 + number, comm=name)
    return made.save(path)


ESCAPES = {ord("\n"): "\\x0a", 0x1B: "\\x1b", 0xDCFF: "\\xff"}
ESCAPED_NAMES = [name.translate(ESCAPES) for name in HOSTILE_NAMES]
