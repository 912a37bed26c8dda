// An executor runs a thread while logging its runs. There are two: the translator and the stepper.
//
// A thread is "instrumented" while it has an open stream. It is "inside" while the executor runs
// it, and "outside" while its registers are the program's own, as at a system call or a signal.
#pragma once

#include "engine/exact/tracer/reporter.h"
#include "target/ptrace/control.h"

// An address space in which some thread is instrumented.
struct space {
	struct reported_runs runs;
	unsigned users;
	bool is_refused;
	bool writes_through_proc; // it has opened /proc/PID/mem, so any of its code can change
	void *data; // the executor's
};

// A thread's state for seccomp/sandbox.h.
struct sandbox {
	long harmless_filters; // how many of its seccomp filters, from the first on, are harmless
	bool has_harmful_filter, dispatches_calls;
};

// Work that a thread is waiting for, and that needs all other threads to be halted first.
enum task_request {
	REQUEST_NONE,
	REQUEST_NATIVE_CALL, // see calls.h
	REQUEST_DETACH, // its system call needs some thread untraced; see target/ptrace/conflict.h
};

struct task {
	struct tracee *tracee;
	struct space *space; // NULL while the thread is not instrumented
	struct reported_stream stream; // closed while the thread is not instrumented
	void *data; // the executor's

	// The rest is the dispatcher's.
	bool is_inside;
	bool is_in_trap; // it is in the system call by which the cache calls the tracer
	// With `is_in_trap`: the registers to restore when that call returns.
	struct thread_state native;
	uint64_t pc, sp; // when it was last outside; pc also after each step
	bool awaits_handler; // a signal was delivered at `pc`, and its handler may start next
	uint64_t resumed_pc, resumed_sp; // where the last signal handler returned to
	unsigned starvation; // how many signals in a row have found it still at `resumed_pc`
	uint64_t starving_signal, deferred_signal; // masks; see note_starvation()
	pid_t vfork_parent; // the thread of another process whose memory it shares, or 0
	bool has_pending_step; // it left the stepper between a step and that step's SIGTRAP
	unsigned passthrough_streak; // see translator/passthrough.h
	bool may_pass_through; // valid once the streak is long enough
	bool is_bound; // see tracee_set_exitkill()
	bool is_stuck; // a halt found it in an uninterruptible wait; hold it when that ends
	enum task_request request;
	bool is_in_native_call; // from its resumption until that call's exit
	bool was_instrumented; // true also if one of its ancestors was
	bool watches_conflicts; // see calls.h
	uint64_t exec_sp; // the initial sp of a program that must be executed again; else 0
	struct sandbox sandbox;
	bool is_in_call, is_held, is_dying;
	uint64_t call_number, call_args[6];
};

enum enter_result {
	ENTER_OK,
	ENTER_WOULD_FAULT, // there is no code at its pc, so let it fault natively
	ENTER_NEEDS_RESTART, // the code cache is full, so all caches have to be discarded
	ENTER_REFUSED,
};

struct executor {
	const struct executor_ops *ops;
	struct reporter *reporter;
	bool is_stepper; // so an inside thread soon stops without being interrupted
};

// Where an operation may change `state`, the caller writes that to the thread's registers.
struct executor_ops {
	// Takes a thread inside, from a native state. A refusal puts its reason in `why`.
	enum enter_result (*enter)(struct executor *executor, struct task *task,
				   struct thread_state *state, struct buffer *why);
	// Logs what has run, and makes the state native. `at_call` is set at the entry to a system
	// call. Returns whether that call is the executor's own trap.
	bool (*leave)(struct executor *executor, struct task *task, struct thread_state *state,
		      bool at_call);
	// For an inside thread: handles the signal and returns true if the executor caused it.
	bool (*consume_signal)(struct executor *executor, struct task *task, const siginfo_t *info);
	// For an outside thread: logs a run, followed by `sp` if that kind of run needs it.
	void (*log)(struct executor *executor, struct task *task, uint32_t id, uint64_t sp);
	// For an outside thread: sends sonde all that it has logged. May be NULL.
	void (*flush)(struct executor *executor, struct task *task);
	// The memory in this range is being unmapped, replaced or reprotected; with `may_add_code`,
	// it may become executable. Returns false if the range overlaps the executor's own memory.
	bool (*remap)(struct space *space, uint64_t start, uint64_t size, bool may_add_code);

	void (*release_task)(struct executor *executor, struct task *task);
	// `tracee` is a thread of the space through which to unmap memory, or NULL.
	void (*release_space)(struct executor *executor, struct space *space,
			      struct tracee *tracee);
};

// An executor lasts until the tracer process exits.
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
