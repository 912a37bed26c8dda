// What the engines that are built on ptrace share: they take a scope, keep the recorder's tasks in
// step with the tracees, and read stacks from stopped threads. Use it from the recording thread.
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

// `options` gets its launch and `follows_children` from the scope. It must be deinitialised even
// if it fails.
MUST_USE struct error *watch_init(struct watch *watch, struct recorder *recorder,
				  const struct scope *scope, struct tracer_options options);
// Lets go of all tracees, and says in the capture if that cut a call short.
void watch_detach_all(struct watch *watch);
void watch_deinit(struct watch *watch);

static inline struct task_event watch_event(const struct watch *watch, const struct stop *stop)
{
	uint64_t start_ns = MIN(watch->recorder->start_ns, stop->time_ns);
	return (struct task_event){ stop->time_ns - start_ns, stop->tracee->pid,
				    stop->tracee->tid };
}

// Says in the capture that a process was let go. `reason` is that of a struct conflict.
void watch_note_conflict(struct watch *watch, struct task_event event, const char *reason);

// Given what tracer_detach_all() returned.
void watch_note_left_short(struct watch *watch, size_t count);

// Tells the recorder of a birth, an exec or a death. Other stops are ignored.
void watch_follow(struct watch *watch, const struct stop *stop);
