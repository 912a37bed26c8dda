// Keeps the programs' map of runtime requests (kernel/runtimes.h) in step with the processes that
// the recorder knows. Use it from the recording thread.
#pragma once

#include "bpf/programs.h"
#include "record/tasks/tasks.h"

// Call it once the programs are loaded.
void runtime_requests_start(struct programs *programs, struct tasks *tasks);
// Call it before the programs go away. It does nothing if they were not started.
void runtime_requests_stop(const struct programs *programs, struct tasks *tasks);
