// Sums the CPU time that the kernel has charged to a changing set of live processes, with that of
// the children that they wait for. Use it from one thread.
#pragma once

#include "base/map.h"
#include "target/procfs/thread_stats.h"

struct cpu_usage {
	uint64_t total_ns;
	uint64_t user_ns, system_ns; // in whole ticks, so only their ratio is of much use
};

struct usage_entry {
	struct cpu_usage own, children; // at the last reading
	pid_t parent; // 0 if unknown
};

DEFINE_MAP(usage_map, struct usage_entry)

// Start it zeroed but for the first member.
struct cpu_usage_set {
	bool by_thread; // the ids are threads, and children are left out
	struct usage_map entries;
	struct cpu_usage own, children; // the growth of the entries' times
	struct cpu_usage repeated; // the part of `children` already counted while the child lived
};

void cpu_usage_deinit(struct cpu_usage_set *usage);

// Adds a process, unless it is there. Its time counts from its birth if it `is_new`, else from now.
void cpu_usage_add(struct cpu_usage_set *usage, pid_t id, bool is_new);
// Reads all entries. The CPU time that a process used between its last reading and its exit is
// counted only if its parent is an entry too.
void cpu_usage_update(struct cpu_usage_set *usage);
struct cpu_usage cpu_usage_sum(const struct cpu_usage_set *usage);
