// Keeps the recorder's tasks in step with a scope that was there before us, or that goes on
// sampling a thread after its exit. Use it from the recording thread.
#pragma once

#include "record/tasks/tasks.h"
#include "target/scope.h"

// A thread that has reported its exit, but may still be running the kernel's last steps for it.
struct departed {
	pid_t tid, pid;
	char comm[COMM_SIZE], process_comm[COMM_SIZE];
	uint32_t id; // in the capture, or 0
};

// Start it zeroed but for the first two members.
struct roster {
	struct tasks *tasks; // both are borrowed
	const struct scope *scope;
	struct departed departed[1024]; // by the low bits of the id
	struct departed *shown; // the one that the next two stand for
	struct thread ghost;
	struct process ghost_process;
	struct id_list missing;
	uint64_t swept_ns;
};

// Tells the tasks of every thread that -p, -t or --cgroup covers. Call it once the tracker is on.
void roster_add_existing(struct roster *roster, uint64_t time_ns);
// In place of tasks_exit().
void roster_exit(struct roster *roster, struct task_event event);
// In place of tasks_thread(). A thread that has departed has no mappings, and lasts until the next
// call.
struct thread *roster_thread(struct roster *roster, struct task_event event);

static inline bool roster_is_departed(const struct roster *roster, const struct thread *thread)
{
	return thread == &roster->ghost;
}

// Now and then, ends the threads that went without a word: their exit was lost, or they had left
// the cgroup. Call it after each batch of records.
void roster_sweep(struct roster *roster, uint64_t time_ns);
void roster_deinit(struct roster *roster);
