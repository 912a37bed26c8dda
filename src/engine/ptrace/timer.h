// Samples with nothing but ptrace and /proc, for where perf events are denied. Once a period it
// stops each thread that is running, for just as long as it takes to unwind its stack. The sample
// stands for the CPU time that the thread has used since its last one, in the kernel too.
#pragma once

#include "record/engine.h"
#include "record/sampling.h"

MUST_USE struct error *ptrace_timer_create(const struct sampling_setup *setup, struct engine **ret);
