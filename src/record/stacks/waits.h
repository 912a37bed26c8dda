// Samples where threads wait (off-CPU time), beside an engine that samples where they run. It polls
// each thread. The length of a wait comes from the scheduler's totals, and its stack from the
// thread's memory, which does not change meanwhile. Time in the run queue is neither running nor
// waiting; the end record reports it, and also any waiting time for which no stack was found.
//
// The kernel shows only the pc and sp of a waiting thread. Where a stack needs more, the engine is
// asked to stop the thread, once for each wait and within the limit of stops.h. Use it from the
// recording thread.
#pragma once

#include "record/stacks/live_stack.h"

struct waits;

struct waits_setup {
	struct recorder *recorder; // borrowed; all the threads in its tasks are sampled
	uint32_t event; // in the capture
	uint64_t period_ns;
	// Asks the engine to stop the thread and call waits_at_stop(). Returns false if it cannot.
	bool (*request_stop)(void *context, const struct thread *thread);
	// If set: brings the mappings of the thread's process up to date.
	void (*refresh)(void *context, const struct thread *thread);
	void *context;
};

// Threads that the recorder already has are timed from now, or from time 0 if that is moved later.
struct waits *waits_create(struct waits_setup setup);
// Accepts NULL.
void waits_destroy(struct waits *waits);
// Writes the last samples, up to the duration in `end`, and adds the breakdown of the threads' time
// to `end`, which must have their CPU time already.
void waits_stop(struct waits *waits, struct capture_end *end);

// These make a thread's time count from its start, and up to its end.
void waits_birth(struct waits *waits, struct task_time event);
void waits_exit(struct waits *waits, struct task_time event);

// Polls the threads. Call it about once a period.
void waits_poll(struct waits *waits);
// Reads the stack of a stopped thread. It ignores a stop that it did not request.
void waits_at_stop(struct waits *waits, const struct stop *stop);
// Excludes from the thread's waiting time a stop that sonde itself caused.
void waits_exclude_stop(struct waits *waits, pid_t tid, uint64_t stopped_ns);
