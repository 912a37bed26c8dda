// A thread that is not followed runs without stopping for system calls. This tells when it has to
// stop for them anyway, because one may need it untraced; see conflict.h. Private to this engine.
#pragma once

#include "engine/exact/tracer/executor.h"

// At a signal that is the program's own: a crash handler may have a child attach to it.
void conflict_watch_at_signal(struct task *task, const siginfo_t *info);
// At STOP_EXEC, while `is_in_call` still tells whether we saw the call's entry.
void conflict_watch_at_exec(struct task *task);
// At the exit of a call whose entry we saw.
void conflict_watch_at_exit(struct task *task);
