// Takes each thread into and out of the executor, as its stops require. Private to this engine.
#pragma once

#include "base/spin.h"
#include "engine/exact/executor.h"
#include "record/tasks/watch.h"

DEFINE_MAP(space_map, struct space *)

struct follower {
	struct watch watch; // without a recorder
	struct feed *feed;
	struct executor *executor;
	struct space_map spaces; // by process
	struct id_map ptrace_uses; // the same; 1 more than an enum ptrace_use
	uint64_t grace_ends_ns; // while some thread has a signal deferred
	uint64_t send_due_ns; // for reports that nothing waits for
	struct spin spin;
	size_t cpus;
	bool is_on;
	bool is_memory_limited;
	bool awaits_exec; // a launched command is not yet itself
	bool is_halting; // threads are held once they are outside
	bool removes_caches; // after this halt
	bool needs_restart, has_requests, was_told_to_stop;
};

#define for_each_task(item, follower)                                                     \
	for (size_t cursor_ = 0, more_ = 1; more_;)                                       \
		for (struct task *item = next_task(follower, &cursor_); (more_ = !!item); \
		     item = next_task(follower, &cursor_))

static inline struct task *next_task(struct follower *follower, size_t *cursor)
{
	struct tracee *tracee = tracer_each(follower->watch.tracer, cursor);
	return tracee ? task_of(tracee) : NULL;
}

// Whether there is one in its address space, even if the thread is not followed.
static inline bool follower_has_cache(const struct follower *follower, const struct task *task)
{
	return !follower->executor->stops_often && task->space && task->space->data;
}

// Handles a stop, if there is one. With a `spin` that has begun, it waits for one until that ends.
bool follower_handle_next(struct follower *follower, struct spin *spin);
// For a stopped thread that is outside: follows it from here, or lets it run free, as is wanted
// now.
void follower_dispatch(struct follower *follower, struct task *task);
// With every thread outside: takes the executor's memory out of the address space of this stopped
// one. The streams go on.
void follower_remove_cache(struct follower *follower, struct task *task);
// Ends an outside thread's stream, if it has one. The last to leave a space tidies that up, if
// `tidies`, for which it has to be stopped.
void follower_release(struct follower *follower, struct task *task, bool tidies);
