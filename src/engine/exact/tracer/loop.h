// The tracer process's loop over stops and commands. Private to this engine.
#pragma once

#include "engine/exact/engine.h"
#include "engine/exact/tracer/reporter.h"

// Returns once sonde has said stop or is gone, and every thread has been let go. The caller has
// blocked all signals.
void loop_run(const struct exact_setup *setup, struct reporter *reporter);
