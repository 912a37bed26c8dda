// A native call is a system call that must not find the code cache in its address space: it would
// lock or count the cache's memory, or forbid the calls that remove the cache. The thread is moved
// back to make the call again, once the cache is gone. Private to this engine.
#pragma once

#include "engine/exact/tracer/executor.h"

// At the entry of a call.
bool call_must_be_native(struct task *task);
// At its exit: whether it has failed, and might not have without the cache.
bool call_lacked_address_space(const struct task *task, int64_t result);

// Given the state at a call's entry or exit, returns the one from which it is made again.
struct thread_state state_before_call(const struct task *task, struct thread_state state);
// At its entry: has the kernel make a harmless call in its place.
void call_cancel(struct task *task, struct thread_state state);
