"""Calls getppid at many places in the standard library, and prints the stack that Python itself
saw at each, from the caller of `witness` outwards."""

import json
import os
import sys

stacks = []
events = iter(range(10**9))


def witness(frame, event, argument):
    if next(events) % 97:
        return
    stack = []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    stacks.append(stack)
    os.getppid()


def work():
    import argparse
    import ast
    import asyncio

    with open(argparse.__file__) as file:
        ast.dump(ast.parse(file.read()).body[-2])
    asyncio.run(asyncio.wait_for(asyncio.sleep(0), 60))


sys.setprofile(witness)
work()
sys.setprofile(None)
print(json.dumps(stacks))
