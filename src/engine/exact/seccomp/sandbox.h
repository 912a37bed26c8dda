// The translator injects system calls into the target's threads. This module decides whether a
// thread would survive them, given its seccomp filters and syscall user dispatch.
#pragma once

#include "engine/exact/tracer/executor.h"

// For a stopped thread: returns why no call may be injected, as a clause, or NULL if any may.
const char *sandbox_objection(struct task *task);

// At the entry of a call: whether it may install a sandbox that forbids the injected calls.
bool sandbox_call_forbids_ours(struct task *task);
// At the exit of a call for which sandbox_call_forbids_ours() was false.
void sandbox_note_result(const struct tracer *tracer, struct task *task, int64_t result);

// Whether the thread has a seccomp filter that it did not inherit from sonde.
bool sandbox_has_own_filter(const struct task *task);
