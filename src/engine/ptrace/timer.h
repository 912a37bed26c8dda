// The ptrace timer: samples with only ptrace and /proc, for where perf events are denied. Once a
// period it stops each running thread, just long enough to read its stack. The sample stands for
// the CPU time, user and kernel, that the thread has used since its previous sample.
#pragma once

#include "record/engine.h"
#include "record/sampling.h"

MUST_USE struct error *ptrace_timer_create(const struct sampling_setup *setup, struct engine **ret);
