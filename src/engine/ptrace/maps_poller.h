// Keeps a process's mappings up to date by polling /proc/PID/maps. New code cannot run without a
// page fault, so the file is read again only after one. Start it zeroed but for `tasks`.
#pragma once

#include "record/tasks/tasks.h"
#include "target/procfs/thread_stats.h"

struct polled_process {
	uint64_t faults;
	// The earliest next read; a long list of mappings is read less often.
	uint64_t not_before_ns;
};

DEFINE_MAP(polled_map, struct polled_process)

struct maps_poller {
	struct tasks *tasks; // borrowed
	struct polled_map processes;
};

void maps_poller_deinit(struct maps_poller *poller);
void maps_poller_forget(struct maps_poller *poller, pid_t pid);

// Polls the process of `meter`'s thread, unless it was read too recently.
void maps_poller_refresh(struct maps_poller *poller, struct thread_stats *stats, uint64_t time_ns);
// The same without the rate limit, for when unwinding has failed. Returns whether code was new.
bool maps_poller_force(struct maps_poller *poller, struct thread_stats *stats, uint64_t time_ns);
