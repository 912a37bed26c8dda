// Keeps the recorder's tasks right where side-band records do not suffice: for threads that existed
// before the attach, that are sampled after their exit record, or whose exit record never comes.
// Use it from the recording thread.
#pragma once

#include "record/tasks/tasks.h"
#include "target/scope.h"

// A thread that has reported its exit, but may still be running the kernel's last steps for it.
struct exited_thread {
	pid_t tid, pid;
	char comm[COMM_SIZE], process_comm[COMM_SIZE];
	uint32_t id; // in the capture, or 0
};

// Start it zeroed but for the first two members.
struct task_sync {
	struct tasks *tasks; // both are borrowed
	const struct scope *scope;
	struct exited_thread exited[1024]; // by the low bits of the id
	struct exited_thread *current; // the entry that the next two members currently stand for
	struct thread placeholder;
	struct process placeholder_process;
	struct id_list missing;
	uint64_t swept_ns;
};

// Announces every thread that -p, -t or --cgroup covers. Call it once the side-band event is on.
void task_sync_add_existing(struct task_sync *sync, uint64_t time_ns);
// In place of tasks_exit().
void task_sync_exit(struct task_sync *sync, struct task_time event);
// In place of tasks_thread(). For a thread that has exited, it returns a placeholder that has no
// mappings and lasts until the next call.
struct thread *task_sync_thread(struct task_sync *sync, struct task_time event);

static inline bool task_sync_has_exited(const struct task_sync *sync, const struct thread *thread)
{
	return thread == &sync->placeholder;
}

// Every few seconds, ends the threads that are gone without an exit record, because it was lost or
// they had left the cgroup. Call it after each batch of records.
void task_sync_sweep(struct task_sync *sync, uint64_t time_ns);
void task_sync_deinit(struct task_sync *sync);
