// A native call is a system call that must not find the code cache in its address space: it would
// lock or count the cache's memory, or forbid the calls that remove the cache. The thread is moved
// back, and makes the call again once the cache is unmapped.
#pragma once

#include "engine/exact/tracer/executor.h"

// At the entry of a call.
bool call_must_be_native(struct task *task);
// At the exit of a call: whether it failed for lack of address space that the cache takes.
bool call_lacked_address_space(const struct task *task, int64_t result);

// Given the state at a call's entry or exit, returns the state that repeats the call.
struct thread_state state_before_call(const struct task *task, struct thread_state state);
// At the entry of a call: has the kernel make a harmless call in its place.
void call_cancel(struct task *task, struct thread_state state);
