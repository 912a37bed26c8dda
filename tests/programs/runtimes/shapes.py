"""Spends CPU time under each kind of Python frame. Every call that can occur is known, and a line
that ends in a comment is where its function's time goes."""

import asyncio
import ctypes
import gc
import os
import sys
import threading
import time

SECONDS = float(sys.argv[1])  # for each shape
LIBC = ctypes.CDLL(None)


def repeat(function, factor=1):
    end = time.thread_time() + factor * SECONDS
    while time.thread_time() < end:
        function()


class Pricing:
    def __init__(self):
        self.total = sum(range(3000))  # __init__

    @staticmethod
    def apply_rules():
        first = sum(range(1))
        return first + sum(range(30000))  # apply_rules


def construct():
    for _ in range(10):
        Pricing()


def produce():
    for _ in range(10):
        yield sum(range(3000))  # produce


def delegate():
    yield from produce()


def consume():
    for _ in delegate():
        pass


async def fetch():
    await asyncio.sleep(0)
    return sum(range(300000))  # fetch


async def serve():
    await fetch()


def run_loop():
    asyncio.run(serve())


def sweep():
    sum(range(300000))


async def tidy():
    try:
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        sweep()


async def await_tidy():
    await tidy()


async def await_twice():
    await await_tidy()


async def cancel():
    task = asyncio.ensure_future(await_twice())
    await asyncio.sleep(0)
    task.cancel()
    await task


def run_cancel():
    asyncio.run(cancel())


def enclose():
    def größe_三():
        return sum(range(30000))  # größe_三

    return größe_三()


def compare(left, right):
    return sum(range(3000)) * 0  # compare


COMPARE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)


def sort_in_c():
    LIBC.qsort((ctypes.c_int * 8)(), 8, 4, COMPARE)


def descend(depth=600):
    return descend(depth - 1) if depth else bottom()


def bottom():
    return sum(range(300000))  # bottom


def clean_up():
    gc.collect()


def compile_text(text="total = first + second * len(third)\n" * 100):
    compile(text, "<long text>", "exec")


def in_thread():
    return sum(range(30000))  # in_thread


def in_child():
    return sum(range(30000))  # in_child


# These take turns within a microsecond, in frames of different sizes and in the same memory.
def left_leaf(a=1, b=2, c=3):
    return a + b + c


def right_leaf():
    yield 1


def left():
    return left_leaf()


def right(a=1, b=2, c=3, d=4, e=5):
    return max(right_leaf(), key=right_key)


def right_key(value):
    return value


def alternate():
    for _ in range(500):
        left()
        right()


# Each round frees its code objects, and the next gets their addresses for other names and lines.
def regenerate(rounds=iter(range(10**9))):
    number = 10 + next(rounds) % 90
    inner, scope = f"inner_{number}" + "_x" * 30, {}
    exec(compile(f"def {inner}():" + "\n" * number + "    return sum(range(10000))\n"
                 f"def outer_{number}():\n    return {inner}()\nouter_{number}()",
                 f"made_{number}.py", "exec"), scope)
    scope.clear()


def near(code):
    exec(code)


def far(code):
    exec(code)


def recompile():
    near(compile("x = 0" + "\n" * 10 + "sum(range(10000))", "<text>", "exec"))
    far(compile("x = 0" + "\n" * 20 + "sum(range(10000))", "<text>", "exec"))


def run_all():
    for shape in (Pricing.apply_rules, construct, consume, run_loop, enclose, sort_in_c, clean_up,
                  compile_text, run_cancel):
        repeat(shape)
    repeat(descend, 4)  # stops in so deep a stack are far apart
    repeat(alternate, 4)
    repeat(regenerate, 2)
    repeat(recompile)
    if not os.fork():
        repeat(in_child)
        os._exit(0)
    os.wait()
    threads = [threading.Thread(target=repeat, args=(in_thread, 0.5)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print("done")


run_all()
