// The system calls that the tracer cannot just let run: those that change code, those that must not
// see the code cache, and those that require a detach.
#pragma once

#include "engine/exact/tracer/executor.h"

// Notifies the executor if the call may change the program's code. Call it both at the entry, with
// a result of 0, and at the exit, since other threads run on meanwhile. False if the call changes
// the executor's own memory.
bool remapping_follow(struct executor *executor, struct task *task, int64_t result);

// A native call is a system call that must not find the code cache in its address space: it would
// lock or count the cache's memory, or forbid the calls that remove the cache. The thread is moved
// back, and makes the call again once the cache is unmapped.

// At the entry of a call.
bool call_must_be_native(struct task *task);
// At the exit of a call: whether it failed for lack of address space that the cache takes.
bool call_lacked_address_space(const struct task *task, int64_t result);

// Given the state at a call's entry or exit, returns the state that repeats the call.
struct thread_state state_before_call(const struct task *task, struct thread_state state);
// At the entry of a call: has the kernel make a harmless call in its place.
void call_cancel(struct task *task, struct thread_state state);

// An uninstrumented thread normally runs without system call stops. These turn them on
// (`watches_conflicts`) when a call is likely to require a detach; see target/ptrace/conflict.h.

// At a signal that is the program's own: a crash handler may have a child attach to it.
void conflict_watch_at_signal(struct task *task, const siginfo_t *info);
// At STOP_EXEC, while `is_in_call` still shows whether we saw the call's entry.
void conflict_watch_at_exec(struct task *task);
// At the exit of a call whose entry we saw.
void conflict_watch_at_exit(struct task *task);
