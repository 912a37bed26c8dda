// CPython, from 3.8 on. Its frames are on the heap, and their memory is reused within microseconds.
// So they are read only at the instant of an event: by a BPF program, or while the thread stands
// still. docs/internals/runtime-python.md has the details.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops python_runtime;
