// The child process that traces the target, and translates or steps it. It keeps no counts, names
// or files, and is out of the way of what ends sonde: it blocks all signals, has a process group
// and a name of its own, and leaves it to sonde to be killed when memory runs out. Once sonde is
// gone, it lets the target go and exits. Private to this engine.
#pragma once

#include "engine/exact/channel.h"
#include "engine/exact/engine.h"

struct tracer_process {
	pid_t pid; // 0 once it is reaped or abandoned
	struct exact_channel channel;
	_Atomic uint64_t *buffers_delivered; // in memory that we share with it
	long oom_score_adj; // ours, as it was before
};

// It must be deinitialised even if it fails.
MUST_USE struct error *tracer_process_init(struct tracer_process *process,
					   const struct exact_setup *setup);
// Waits for its end, unless it is abandoned.
void tracer_process_deinit(struct tracer_process *process);

// For one that has closed its channel. Returns its status, as wait(2) gives it.
int tracer_process_wait(struct tracer_process *process);

// For one that has to stay until a thread that sleeps in the kernel can be let go.
static inline void tracer_process_abandon(struct tracer_process *process)
{
	process->pid = 0;
}
