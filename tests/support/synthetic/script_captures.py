"""Captures of programs in Python, Java, JavaScript and Go, whose every figure is known."""

from support.capture_format import Code


def interpreter(name):
    """A function of a runtime's own native code."""
    return Code(name, "/usr/bin/python3.11", is_runtime=True)


EVAL = interpreter("_PyEval_EvalFrameDefault")
MALLOC = Code("malloc", "/lib/libc.so.6")
