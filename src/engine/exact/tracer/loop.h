// The tracer process's main loop, over ptrace stops and sonde's commands.
#pragma once

#include "engine/exact/setup.h"
#include "engine/exact/tracer/reporter.h"

// Returns once sonde has sent COMMAND_STOP or is gone, and every thread is detached. The caller has
// blocked all signals, and exits afterwards.
void loop_run(const struct exact_setup *setup, struct reporter *reporter);
