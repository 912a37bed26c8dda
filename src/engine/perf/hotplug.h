// Notices the CPUs that come online while events are open, and keeps account of the time that
// passes before they have events too. The kernel tells nobody in a container, so it polls. Use it
// from one thread.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct watched_cpu {
	bool has_events;
	uint64_t generation; // of the CPU, when it got them
};

// A zeroed one does nothing.
struct hotplug {
	VECTOR(struct watched_cpu) cpus; // by number
	bool reopens;
	uint64_t checked_ns, period_ns;
	unsigned arrivals;
	uint64_t missed_ns; // at most, summed over the arrivals
	struct error *failure; // owned; the first one
	int failed_cpu;
};

// The caller then opens events on the CPUs that are online now. The kernel ends a CPU's own events
// for good when it goes offline, though not a task's. If it `reopens`, a CPU that returns is as
// new.
void hotplug_init(struct hotplug *hotplug, bool reopens);
void hotplug_deinit(struct hotplug *hotplug);

static inline bool hotplug_covers(const struct hotplug *hotplug, int cpu)
{
	return !hotplug->cpus.count || hotplug->cpus.items[cpu].has_events;
}

// Calls `open` for each CPU that has come online. Call it often; it looks only now and then.
void hotplug_follow(struct hotplug *hotplug, struct error *(*open)(void *context, int cpu),
		    void *context);

// Looks for the last time. Returns a sentence on what was missed, which the caller frees; or NULL.
char *hotplug_finish(struct hotplug *hotplug);
