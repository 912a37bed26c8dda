// Keeps a process's mappings up to date without being told of them. New code cannot run before it
// has caused a page fault, so /proc/PID/maps is read again only after one. A zeroed check, given
// its tasks, is ready.
#pragma once

#include "record/tasks/tasks.h"
#include "target/meter.h"

struct checked_process {
	uint64_t faults;
	uint64_t not_before_ns; // a long list is read less often
};

DEFINE_MAP(checked_map, struct checked_process)

struct code_check {
	struct tasks *tasks; // borrowed
	struct checked_map processes;
};

void code_check_deinit(struct code_check *check);
void code_check_forget(struct code_check *check, pid_t pid);

// For the process of `meter`'s thread.
void code_check_refresh(struct code_check *check, struct meter *meter, uint64_t time_ns);
// The same when a stack has shown a need, so whatever it costs. Returns whether there was new code.
bool code_check_force(struct code_check *check, struct meter *meter, uint64_t time_ns);
