// Notices CPUs that come online while events are open, and sums the time that passes before they
// have events too. It polls, since a container gets no notification. Use it from one thread.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct watched_cpu {
	bool has_events;
	uint64_t generation; // the CPU's cpu_generation() when it got its events
};

// A zeroed one does nothing.
struct hotplug {
	VECTOR(struct watched_cpu) cpus; // by number
	bool reopens;
	uint64_t checked_ns, period_ns;
	unsigned arrivals;
	uint64_t missed_ns; // an upper bound, summed over the arrivals
	struct error *failure; // owned; the first one
	int failed_cpu;
};

// The caller then opens events on the CPUs that are online now. Going offline ends a CPU's own
// events for good, but not those of tasks. With `reopens`, a CPU that returns counts as new.
void hotplug_init(struct hotplug *hotplug, bool reopens);
void hotplug_deinit(struct hotplug *hotplug);

static inline bool hotplug_covers(const struct hotplug *hotplug, int cpu)
{
	return !hotplug->cpus.count || hotplug->cpus.items[cpu].has_events;
}

// Calls `open` for each CPU that has come online. Call it often; it limits its own rate.
void hotplug_follow(struct hotplug *hotplug, struct error *(*open)(void *context, int cpu),
		    void *context);

// Checks one last time. Returns a sentence on what was missed, which the caller frees; or NULL.
char *hotplug_finish(struct hotplug *hotplug);
