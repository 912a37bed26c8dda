// Handles each ptrace stop, and moves the thread into or out of the executor as that requires. A
// thread leaves for every signal and every system call that stops it, so the kernel and the program
// see only native state.
#pragma once

#include "base/spin.h"
#include "engine/exact/tracer/executor.h"
#include "record/tasks/ptrace_watch.h"

DEFINE_MAP(space_map, struct space *)

struct dispatcher {
	struct watch watch; // without a recorder
	struct reporter *reporter;
	struct executor *executor;
	struct space_map spaces; // by process
	struct id_map ptrace_uses; // by process: an enum ptrace_use plus 1
	uint64_t deferral_ends_ns; // 0 unless some thread has a deferred signal
	uint64_t send_due_ns; // when to send the buffered reports that no thread waits for
	struct spin spin;
	size_t cpus;
	bool is_on;
	bool is_memory_limited;
	bool awaits_exec; // a launched command has not yet reached its exec
	bool is_halting; // threads are held once they are outside
	bool removes_caches; // the current halt will unmap the code caches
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

// Whether the thread's address space has a code cache, even if the thread is not instrumented.
static inline bool dispatcher_has_cache(const struct dispatcher *dispatcher,
					const struct task *task)
{
	return !dispatcher->executor->is_stepper && task->space && task->space->data;
}

// Handles the next stop, if there is one. With a started `spin`, it polls for one until that ends.
bool dispatcher_handle_next(struct dispatcher *dispatcher, struct spin *spin);
// For a stopped thread that is outside: takes it inside, holds it or lets it run natively, as the
// engine's state requires.
void dispatcher_dispatch(struct dispatcher *dispatcher, struct task *task);
// Unmaps the code cache from the address space of this stopped thread. Every thread must be
// outside. Their streams stay open.
void dispatcher_remove_cache(struct dispatcher *dispatcher, struct task *task);
// Closes an outside thread's stream, if it has one. With `unmaps_cache`, the last thread to leave
// an address space unmaps the cache, and must be stopped for that.
void dispatcher_release(struct dispatcher *dispatcher, struct task *task, bool unmaps_cache);
