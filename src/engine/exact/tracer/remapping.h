// Notifies the executor of the system calls that may change a program's code.
#pragma once

#include "engine/exact/tracer/executor.h"

// Call it both at the entry, with a result of 0, and at the exit, since other threads run on
// meanwhile. False if the call changes the executor's own memory.
bool remapping_follow(struct executor *executor, struct task *task, int64_t result);
