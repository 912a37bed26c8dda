// The translator has a thread make system calls that are not the program's. This tells whether the
// thread's seccomp filters, and the like, would let it live through them. Private to this engine.
#pragma once

#include "engine/exact/tracer/executor.h"

// For a stopped thread: why it must make none of our calls, as a clause; or NULL.
const char *sandbox_objection(struct task *task);

// At the entry of a call: whether there may be such an objection once it has been made.
bool sandbox_call_forbids_ours(struct task *task);
// At the exit of a call for which that was false.
void sandbox_note_result(const struct tracer *tracer, struct task *task, int64_t result);

// Whether it has a filter that it did not inherit from sonde.
bool sandbox_has_own_filter(const struct task *task);
