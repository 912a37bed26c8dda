"""Runs Python statements, a line at a time, to load plugins and to tamper with their files."""

import _ctypes
import ctypes
import mmap
import os
import platform
import shutil
import sys

# void relay(void (*callback)(int), int argument), with a frame record.
RELAY = {
    "x86_64": "554889e54889f889f7ffd05dc3",
    "aarch64": "fd7bbfa9fd030091e20300aae003012a40003fd6fd7bc1a8c0035fd6",
}
MAP = f"/tmp/perf-{os.getpid()}.map"


def in_memory(path):
    fd = os.memfd_create("plugin")
    with open(path, "rb") as file:
        os.write(fd, file.read())
    return f"/proc/self/fd/{fd}"


def generate():
    """Returns the address of a fresh relay."""
    global page
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, 7)
    page.write(bytes.fromhex(RELAY[platform.machine()]))
    return ctypes.addressof(ctypes.c_char.from_buffer(page))


def write_map(address, path=MAP):
    with open(path, "w") as file:
        file.write(f"{address:x} 40 relay\n")


def call(address, plugin):
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)(address)(plugin.entry, 100)


def unload(plugin):
    _ctypes.dlclose(plugin._handle)


load, copy = ctypes.CDLL, shutil.copyfile
print("ready", flush=True)
for line in sys.stdin:
    exec(line)
    print("ready", flush=True)
