// Traces system calls with BPF programs on the kernel's raw tracepoints. It needs privilege and a
// kernel with BTF, and never stops the target unless a launched command outruns its reader.
#pragma once

#include "record/engine.h"
#include "record/syscalls/syscalls.h"

// Fails quickly where BPF cannot be used, and leaves the target as it was. It succeeds only once an
// event has come through.
MUST_USE struct error *bpf_engine_create(const struct trace_setup *setup, struct engine **ret);

// Goes as far as that first event, with no target, and takes the programs out again.
MUST_USE struct error *bpf_engine_try(void);
