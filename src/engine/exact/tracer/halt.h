// What acts on all threads at once. Each of these takes every thread out of the executor, holds it
// meanwhile, and resumes it. Private to this engine.
#pragma once

#include "engine/exact/tracer/dispatcher.h"

void halt_and_switch(struct dispatcher *dispatcher, bool on);
// Has the sink write all that it has gathered, or drop it.
void halt_and_flush(struct dispatcher *dispatcher, bool drops);
// Has the executor start afresh, in all spaces.
void halt_and_restart(struct dispatcher *dispatcher);
// Does what threads are held for; see enum request.
void halt_and_grant_requests(struct dispatcher *dispatcher);
