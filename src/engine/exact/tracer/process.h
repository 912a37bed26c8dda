// The child process that traces the target, and translates or steps it. It keeps no counts, names
// or files. It must outlive sonde, so it blocks all signals, has its own process group and name,
// and directs the out-of-memory killer to sonde. Once sonde is gone, it detaches and exits.
#pragma once

#include "engine/exact/channel.h"
#include "engine/exact/setup.h"

struct tracer_process {
	pid_t pid; // 0 once it is reaped or abandoned
	struct exact_channel channel;
	_Atomic uint64_t *buffers_delivered; // in memory that we share with it
	long oom_score_adj; // ours, as it was before
};

// Call tracer_process_deinit() even if this fails.
MUST_USE struct error *tracer_process_init(struct tracer_process *process,
					   const struct exact_setup *setup);
// Waits for the process to exit, unless it has been abandoned.
void tracer_process_deinit(struct tracer_process *process);

// Call it once the process has closed its channel. Returns the status, as wait(2) gives it.
int tracer_process_wait(struct tracer_process *process);

// Leaves the process running, until it can detach from a thread that sleeps in the kernel.
static inline void tracer_process_abandon(struct tracer_process *process)
{
	process->pid = 0;
}
