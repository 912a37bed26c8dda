// Samples where threads wait, beside an engine that samples where they run. How long a thread has
// waited comes from the scheduler's totals, and where from its memory, which stands still
// meanwhile. Time in the queue for a CPU is neither running nor waiting. It is declared, and so
// is waiting time that no stack was found for.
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
	// Asks for a call of waits_at_stop(). Returns false if that cannot be.
	bool (*request_stop)(void *context, const struct thread *thread);
	// If set: brings the mappings of the thread's process up to date.
	void (*refresh)(void *context, const struct thread *thread);
	void *context;
};

// The time of the threads that the recorder already has counts from here, or from time 0 if that is
// moved to later.
struct waits *waits_create(struct waits_setup setup);
// Accepts NULL.
void waits_destroy(struct waits *waits);
// Writes the last samples, up to the duration in `end`, and adds the account of the threads' time.
// `end` has their CPU time.
void waits_stop(struct waits *waits, struct capture_end *end);

// These make a thread's time count from its start, and up to its end.
void waits_birth(struct waits *waits, struct task_event event);
void waits_exit(struct waits *waits, struct task_event event);

// Call it about once a period.
void waits_look(struct waits *waits);
// Ignores a stop that it did not ask for.
void waits_at_stop(struct waits *waits, const struct stop *stop);
// We kept the thread stopped for this long, which is no wait of its own.
void waits_excuse(struct waits *waits, pid_t tid, uint64_t stopped_ns);
