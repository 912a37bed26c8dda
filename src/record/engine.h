// The interface of an engine, which is a source of raw events, so that one loop can drive any of
// them. An engine's own struct starts with a struct engine. The recording thread makes all calls.
#pragma once

#include "capture/records.h"
#include "target/scope.h"

struct engine {
	const struct engine_ops *ops;
	size_t ring_size; // of each CPU's ring buffer, if the engine has those
	bool ended; // all the tasks that it follows have ended
	// The tasks cannot run without the engine. Keep calling pump(), even after stop(), until
	// they have all ended; destroy() kills them.
	bool holds_target;
	bool paces_target; // a task that reaches a ptrace stop waits there for the next pump()
};

struct engine_ops {
	// Waits some tens of milliseconds at most, then passes what has arrived to the recorder.
	// Returns whether `wake_fd` is readable, as it is after a SIGCHLD.
	bool (*pump)(struct engine *engine, int wake_fd);
	// Passes on the last events, detaches from the target, and adds its totals to `end`.
	void (*stop)(struct engine *engine, struct capture_end *end);
	// If stop() was not called, this detaches from the target too.
	void (*destroy)(struct engine *engine);
	// Optional. Resumes any thread that is briefly stopped, before a long pause between pumps.
	void (*resume_stopped)(struct engine *engine);
};

static inline void engine_destroy(struct engine *engine)
{
	if (engine)
		engine->ops->destroy(engine);
}
DEFINE_CLEANUP(engine)
