// How much CPU time a scope has used, by the best source that its kind has.
#pragma once

#include "engine/perf/sources.h"

struct cpu_time {
	uint64_t busy_ns;
	uint64_t idle_ns; // only for the machine
	uint64_t error_ns; // by how much those may be off
};

// What the kernel had counted before we began.
struct cpu_time_base {
	bool has_usage;
	uint64_t usage_ns; // of a cgroup
	uint64_t idle_ns;
	unsigned cpus;
};

struct cpu_time_base cpu_time_begin(const struct scope *scope);
// Call it just after stopping the sources, which have a tracker.
struct cpu_time cpu_time_end(const struct sources *sources, struct cpu_time_base base);
