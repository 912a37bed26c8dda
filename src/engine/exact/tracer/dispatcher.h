// Takes each thread into and out of the executor, as its stops require. Private to this engine.
#pragma once

#include "base/spin.h"
#include "engine/exact/tracer/executor.h"
#include "record/tasks/watch.h"

DEFINE_MAP(space_map, struct space *)

struct dispatcher {
	struct watch watch; // without a recorder
	struct reporter *reporter;
	struct executor *executor;
	struct space_map spaces; // by process
	struct id_map ptrace_uses; // the same; 1 more than an enum ptrace_use
	uint64_t deferral_ends_ns; // while some thread has a signal deferred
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

#define for_each_task(item, dispatcher)                                                     \
	for (size_t cursor_ = 0, more_ = 1; more_;)                                         \
		for (struct task *item = next_task(dispatcher, &cursor_); (more_ = !!item); \
		     item = next_task(dispatcher, &cursor_))

static inline struct task *next_task(struct dispatcher *dispatcher, size_t *cursor)
{
	struct tracee *tracee = tracer_each(dispatcher->watch.tracer, cursor);
	return tracee ? task_of(tracee) : NULL;
}

// Whether there is one in its address space, even if the thread is not followed.
static inline bool dispatcher_has_cache(const struct dispatcher *dispatcher,
					const struct task *task)
{
	return !dispatcher->executor->is_stepper && task->space && task->space->data;
}

// Handles a stop, if there is one. With a `spin` that has begun, it waits for one until that ends.
bool dispatcher_handle_next(struct dispatcher *dispatcher, struct spin *spin);
// For a stopped thread that is outside: follows it from here, or lets it run free, as is wanted
// now.
void dispatcher_dispatch(struct dispatcher *dispatcher, struct task *task);
// With every thread outside: takes the executor's memory out of the address space of this stopped
// one. The streams go on.
void dispatcher_remove_cache(struct dispatcher *dispatcher, struct task *task);
// Ends an outside thread's stream, if it has one. The last to leave a space tidies that up, if
// `tidies`, for which it has to be stopped.
void dispatcher_release(struct dispatcher *dispatcher, struct task *task, bool tidies);
