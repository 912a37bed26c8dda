// How much CPU time a scope has used, and on what, by the best sources that its kind has. Use it
// from the recording thread.
#pragma once

#include "engine/perf/sources.h"
#include "target/usage.h"

struct cpu_time {
	uint64_t busy_ns;
	uint64_t idle_ns; // only for the machine
	uint64_t error_ns; // by how much those may be off
	// The kernel's own split, which it makes by sampling at its ticks. Both are 0 if unknown.
	uint64_t user_ns, system_ns;
	uint64_t stolen_ns, interrupt_ns; // on the scope's CPUs, from whichever task
};

// What /proc/stat has for the scope's CPUs.
struct cpu_totals {
	unsigned cpus;
	uint64_t idle_ns, stolen_ns, interrupt_ns;
	uint64_t busy_ns; // by coarser ticks, but with the CPUs that are offline now
};

struct cpu_meter {
	const struct sources *sources; // both are borrowed
	const struct tasks *tasks;
	struct cpu_totals base;
	bool has_cgroup_base;
	uint64_t cgroup_base_ns;
	bool needs_modes; // some event leaves out the kernel, or user space
	bool has_exit_usage; // the command had ended by the stop
	struct usage usage;
	uint64_t due_ns;
};

// The sources have a tracker, and `tasks` has those that exist. It may read all of /proc, so call
// it before samples start to arrive.
void cpu_meter_init(struct cpu_meter *meter, const struct sources *sources,
		    const struct tasks *tasks);
void cpu_meter_deinit(struct cpu_meter *meter);
// Call it just after starting the sources.
void cpu_meter_start(struct cpu_meter *meter);
// Call it often, since a process that has ended can no longer be asked.
void cpu_meter_pump(struct cpu_meter *meter);
// Call it just before stopping the sources.
void cpu_meter_stop(struct cpu_meter *meter);
// Call it just after.
struct cpu_time cpu_meter_read(const struct cpu_meter *meter);
