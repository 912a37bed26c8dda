// Stops a thread briefly with ptrace, to read the stacks that the kernel's samples lack: those that
// are deeper than the kernel's copy, those whose frames are on the heap as Python's are, and those
// of waiting threads.
//
// The missing frames of a sample may have changed since, so it cannot be completed. Its stack is
// replaced instead, by that of the next stop that is of the same kind: too deep for the copy, or in
// need of a stop. The kernel's samples thus decide how much time is spent in such stacks, and the
// stops decide where. One stop serves all pending samples, so stops can be far apart. Use it from
// the recording thread.
#pragma once

#include "engine/perf/buffers/ring_set.h"
#include "record/sampling.h"
#include "record/stacks/waits.h"

struct stop_sampler;

struct truncated_sample {
	struct capture_sample sample;
	struct recorded_stack stack;
	pid_t pid, tid;
	uint64_t sp;
	size_t copied; // bytes of stack that the kernel copied
	bool in_kernel;
	bool is_at_syscall; // set only for a process with a runtime
};

// It drains `rings` at each stop, which may call stop_sampler_replace(). Waiting time is stored
// as samples of `event`.
struct stop_sampler *stop_sampler_create(const struct sampling_setup *setup, uint32_t event,
					 struct ring_set *rings);
// Detaches from all threads. It accepts NULL.
void stop_sampler_destroy(struct stop_sampler *sampler);
// Detaches from all threads, writes the last samples, and adds its figures to `end`, whose CPU time
// must be set. Only stop_sampler_detach_all() and stop_sampler_destroy() may follow.
void stop_sampler_finish(struct stop_sampler *sampler, struct capture_end *end);

// NULL without --wall.
struct waits *stop_sampler_waits(const struct stop_sampler *sampler);

// Keeps the sample pending until a stop. False if its thread may not be stopped.
bool stop_sampler_replace(struct stop_sampler *sampler, const struct truncated_sample *truncated);

// Call it after each batch of records and each SIGCHLD. Returns how soon it is needed again.
uint64_t stop_sampler_pump(struct stop_sampler *sampler);
// Detaches from all threads, until the next pump. It accepts NULL.
void stop_sampler_detach_all(struct stop_sampler *sampler);
