// What the engines that are built on ptrace share: they take a scope, keep the recorder's tasks in
// step with the tracees, and read stacks from stopped threads. Use it from the recording thread.
#pragma once

#include "record/engine.h"
#include "record/recorder.h"
#include "target/tracer.h"

struct watch {
	struct engine engine;
	struct recorder *recorder; // borrowed, like the scope
	const struct scope *scope;
	struct tracer *tracer;
	struct registers registers;
	struct buffer stack_bytes;
	pid_t stack_tid;
	size_t next_read_size;
};

// `options` gets its launch and `follows_children` from the scope. It must be deinitialised even
// if it fails.
MUST_USE struct error *watch_init(struct watch *watch, struct recorder *recorder,
				  const struct scope *scope, struct tracer_options options);
void watch_deinit(struct watch *watch);

static inline struct task_event watch_event(const struct watch *watch, const struct stop *stop)
{
	return (struct task_event){ stop->time_ns - watch->recorder->start_ns, stop->tracee->pid,
				    stop->tracee->tid };
}

// Tells the recorder of a birth, an exec or a death. Other stops are ignored.
void watch_follow(struct watch *watch, const struct stop *stop);

// Tells it of the code that is now mapped in this range.
void watch_mappings(struct watch *watch, struct task_event event, uint64_t start, uint64_t size);

// The stack of a stopped thread, read as the unwinder asks for it, at any depth. It lasts until the
// next call. False if the thread is dying.
bool watch_stack(struct watch *watch, struct tracee *tracee, struct raw_stack *ret);
