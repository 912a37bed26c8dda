// Traces system calls with BPF programs on the kernel's raw tracepoints. It needs privilege and a
// kernel with BTF, and never stops the target unless a launched command produces events
// faster than the output takes them.
#pragma once

#include "record/engine.h"
#include "record/syscalls/syscalls.h"

// Fails quickly where BPF cannot be used, and leaves the target as it was. It succeeds only once an
// event has arrived.
MUST_USE struct error *bpf_engine_create(const struct trace_setup *setup, struct engine **ret);

// Loads the programs with no target, checks that an event arrives, and unloads them.
MUST_USE struct error *bpf_engine_try(void);
