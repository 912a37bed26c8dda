// What every source of events has in common, so that one loop can drive any of them. An engine's
// own struct starts with a struct engine. The recording thread makes all calls.
#pragma once

#include "capture/records.h"
#include "target/scope.h"

struct engine {
	const struct engine_ops *ops;
	size_t ring_size; // of each CPU, if it has rings
	bool ended; // all the tasks that it follows have ended
	// The tasks cannot run without the engine. It is pumped, after its stop too, until they
	// have all ended; destroying it kills them.
	bool holds_target;
	bool paces_target; // the tasks stall at their next stop for as long as it is not pumped
};

struct engine_ops {
	// Waits some tens of milliseconds at most, then passes what has arrived to the recorder.
	// Returns whether `wake_fd` is readable, as it is after a SIGCHLD.
	bool (*pump)(struct engine *engine, int wake_fd);
	// Passes on the last events, lets the target go, and adds what it knows to `end`.
	void (*stop)(struct engine *engine, struct capture_end *end);
	// It may come without a stop, and then lets the target go too.
	void (*destroy)(struct engine *engine);
	// If set: lets go of any thread that it has stopped for a moment, before a long pause.
	void (*rest)(struct engine *engine);
};

static inline void engine_destroy(struct engine *engine)
{
	if (engine)
		engine->ops->destroy(engine);
}
DEFINE_CLEANUP(engine)
