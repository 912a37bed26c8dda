// A way to run a thread while logging its runs. Private to this engine.
#pragma once

#include "engine/exact/tracer/reporter.h"
#include "target/steer.h"

// An address space in which some thread is followed.
struct space {
	struct reported_runs runs;
	unsigned users;
	bool is_refused;
	bool writes_through_proc; // so any of its code can change
	void *data; // the executor's
};

// What sandbox.h knows of a thread.
struct sandbox {
	long harmless_filters; // how many of its seccomp filters, from the first on
	bool has_harmful_filter, dispatches_calls;
};

// What a thread is held for, until all others are.
enum task_request {
	REQUEST_NONE,
	REQUEST_NATIVE_CALL, // see native_call.h
	REQUEST_DETACH, // its call needs some thread to be untraced; see conflict.h
};

struct task {
	struct tracee *tracee;
	struct space *space; // NULL while it is not followed
	struct reported_stream stream; // closed while it is not followed
	void *data; // the executor's

	// The rest is the engine's.
	bool is_inside; // the executor has it
	bool is_in_trap; // it is in a call that the executor made; `native` has its state
	struct thread_state native;
	uint64_t pc, sp; // when it was last outside; pc also after each step
	bool awaits_handler; // it was given a signal there
	uint64_t resumed_pc, resumed_sp; // where it last returned to from a handler
	unsigned starvation; // how many signals in a row have found it still there
	uint64_t starving_signal,
		deferred_signal; // the last one's bit, and the same while we are blocking it
	pid_t vfork_parent; // the thread of another process whose memory it has, as after vfork; or
			    // 0
	bool has_pending_step; // it was taken out between a step and that step's signal
	unsigned passthrough_streak; // see calm.h
	bool may_pass_through; // known once `passthrough_streak` is enough
	bool is_bound; // see tracee_bind()
	bool is_stuck; // it is to be held, though the others are not
	enum task_request request;
	bool is_in_native_call; // from its resuming to that call's exit
	bool was_instrumented; // or one of its ancestors was
	bool watches_conflicts; // see screening.h
	uint64_t exec_sp; // the first sp of a program that is to start again; else 0
	struct sandbox sandbox;
	bool is_in_call, is_held, is_dying;
	uint64_t call_number, call_args[6];
};

enum enter_result {
	ENTER_OK,
	ENTER_WOULD_FAULT, // there is no code at its pc, as it had better find out natively
	ENTER_NEEDS_RESTART, // the executor has to start afresh, in all spaces
	ENTER_REFUSED,
};

struct executor {
	const struct executor_ops *ops;
	struct reporter *reporter;
	bool is_stepper; // an inside thread need not be interrupted
};

// Where it may change `state`, the caller sets the thread's registers. Those that may be NULL say
// so.
struct executor_ops {
	// Goes on from a native state. A refusal has its reason in `why`.
	enum enter_result (*enter)(struct executor *executor, struct task *task,
				   struct thread_state *state, struct buffer *why);
	// Logs what has run, and makes the state native. `at_call` is set at the entry to a system
	// call; it returns true if that is its own.
	bool (*leave)(struct executor *executor, struct task *task, struct thread_state *state,
		      bool at_call);
	// Whether this signal to an inside thread is its own, and dealt with. May be NULL.
	bool (*consume_signal)(struct executor *executor, struct task *task, const siginfo_t *info);
	// For an outside thread: logs a run, and `sp` if that belongs with it.
	void (*log)(struct executor *executor, struct task *task, uint32_t id, uint64_t sp);
	// For an outside thread: feeds all that it has logged. May be NULL.
	void (*flush)(struct executor *executor, struct task *task);
	// The memory in this range is being unmapped, replaced or given other rights.
	// `may_add_code` tells whether it may become executable. False if that cannot be allowed.
	bool (*remap)(struct space *space, uint64_t start, uint64_t size, bool may_add_code);

	void (*release_task)(struct executor *executor, struct task *task);
	// `tracee` is one of its threads, through which to tidy up, or NULL.
	void (*release_space)(struct executor *executor, struct space *space,
			      struct tracee *tracee);
	void (*destroy)(struct executor *executor);
};

struct executor *stepper_create(struct reporter *reporter);
struct executor *translator_create(struct reporter *reporter);

static inline struct task *task_of(struct tracee *tracee)
{
	if (!tracee->data)
		tracee->data = xmemdup(&(struct task){ .tracee = tracee }, sizeof(struct task));
	return tracee->data;
}

static inline void executor_flush(struct executor *executor, struct task *task)
{
	if (executor->ops->flush)
		executor->ops->flush(executor, task);
}

static inline bool task_is_instrumented(const struct task *task)
{
	return task->stream.runs;
}

// How many words the run takes in a log.
static inline size_t task_log_words(const struct task *task, uint32_t id)
{
	return 1 + task->space->runs.logs_sp.items[id];
}

static inline void task_read_mappings(const struct task *task)
{
	reporter_mappings(task->space->runs.reporter, task->tracee);
}

static inline uint64_t state_pc(const struct thread_state *state)
{
	return state->words[arch_native()->state.pc];
}

static inline uint64_t state_sp(const struct thread_state *state)
{
	return state->words[arch_native()->state.by_dwarf[arch_native()->sp]];
}
