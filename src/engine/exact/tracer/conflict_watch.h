// An uninstrumented thread normally runs without system call stops. This module turns them on
// (`watches_conflicts`) when a call is likely to require a detach; see target/ptrace/conflict.h.
#pragma once

#include "engine/exact/tracer/executor.h"

// At a signal that is the program's own: a crash handler may have a child attach to it.
void conflict_watch_at_signal(struct task *task, const siginfo_t *info);
// At STOP_EXEC, while `is_in_call` still shows whether we saw the call's entry.
void conflict_watch_at_exec(struct task *task);
// At the exit of a call whose entry we saw.
void conflict_watch_at_exit(struct task *task);
