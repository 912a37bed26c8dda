// The encoding of an event for one PMU.
#pragma once

#include <sched.h>

#include "base/util.h"

struct event_code {
	uint32_t type; // these two are as in struct perf_event_attr
	uint64_t config[3];
	cpu_set_t cpus; // the only CPUs that it can be opened on; empty if any will do
	bool is_uncore; // it counts for a part of the machine, and not for tasks
};

static inline bool event_code_runs_on(const struct event_code *code, int cpu)
{
	return !CPU_COUNT(&code->cpus) || CPU_ISSET(cpu, &code->cpus);
}

// For listing events. The strings are borrowed, and `description` may be NULL.
typedef void event_visitor(void *context, const char *name, const char *kind,
			   const char *description);
