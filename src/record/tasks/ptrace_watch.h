// What the ptrace-based engines share: attaching to a scope, passing the tracees' forks, execs and
// exits to the recorder, and reading stacks from stopped threads. Use it from the recording thread.
#pragma once

#include "record/engine.h"
#include "record/stacks/live_stack.h"

struct watch {
	struct engine engine;
	struct recorder *recorder; // borrowed, like the scope
	const struct scope *scope;
	struct tracer *tracer;
	struct live_stack stack;
};

// `options` gets its launch and `follows_children` from the scope. Call watch_deinit() even if this
// fails.
MUST_USE struct error *watch_init(struct watch *watch, struct recorder *recorder,
				  const struct scope *scope, struct tracer_options options);
// Detaches from all tracees, and adds a note if that made a system call return short.
void watch_detach_all(struct watch *watch);
void watch_deinit(struct watch *watch);

static inline struct task_time watch_event(const struct watch *watch, const struct stop *stop)
{
	uint64_t start_ns = MIN(watch->recorder->start_ns, stop->time_ns);
	return (struct task_time){ stop->time_ns - start_ns, stop->tracee->pid, stop->tracee->tid };
}

// Adds a note that sonde had to detach from a process. `reason` is that of a struct conflict.
void watch_note_conflict(struct watch *watch, struct task_time event, const char *reason);

// Adds a note about `count` calls that return short, as tracer_detach_all() counts them.
void watch_note_short_calls(struct watch *watch, size_t count);

// Passes a new task, an exec, an exit or a detach to the recorder. Other stops are ignored.
void watch_follow(struct watch *watch, const struct stop *stop);
