// Stop-the-world operations. Each takes every thread out of the executor, holds it while the work
// is done, and resumes it.
#pragma once

#include "engine/exact/tracer/dispatcher.h"

void halt_and_switch(struct dispatcher *dispatcher, bool on);
// Has the sink write all that it has gathered, or drop it.
void halt_and_flush(struct dispatcher *dispatcher, bool drops);
// Discards the executor's state, such as a full code cache, in all address spaces.
void halt_and_restart(struct dispatcher *dispatcher);
// Carries out each thread's pending enum task_request.
void halt_and_grant_requests(struct dispatcher *dispatcher);
