// A way to run a thread while logging its runs. Private to this engine.
#pragma once

#include "record/run_sink.h"
#include "target/steer.h"

// An address space in which some thread is followed.
struct space {
	struct runs runs;
	unsigned users;
	bool is_refused;
	void *data; // the executor's
};

struct task {
	struct tracee *tracee;
	struct space *space; // NULL while it is not followed
	struct run_stream *stream; // the same
	void *data; // the executor's

	// The rest is the engine's.
	bool is_inside; // the executor has it
	bool is_in_trap; // it is in a call that the executor made; `native` has its state
	struct thread_state native;
	uint64_t pc, sp; // when it was last outside
	bool awaits_handler; // it was given a signal there
	uint64_t resumed_pc, resumed_sp; // where it last returned to from a handler
	unsigned starvation; // how many signals in a row have found it still there
	uint64_t starver, deferred; // the last one's bit, and the same while we are blocking it
	pid_t lender; // the thread of another process whose memory it has, as after vfork; or 0
	bool owes_trap; // it was taken out between a step and that step's signal
	unsigned calm; // see calm.h
	bool may_be_calm; // known once `calm` is enough
	bool is_stuck; // it is to be held, though the others are not
	bool is_in_call, is_held, is_dying;
	uint64_t call_number, call_args[6];
};

enum entry {
	ENTRY_MADE,
	ENTRY_WOULD_FAULT, // there is no code at its pc, as it had better find out natively
	ENTRY_NEEDS_RESTART, // the executor has to start afresh, in all spaces
	ENTRY_REFUSED,
};

struct executor {
	const struct executor_ops *ops;
	struct run_sink *sink;
	bool stops_often; // an inside thread need not be interrupted
};

// Where it may change `state`, the caller sets the thread's registers. Those that may be NULL say
// so.
struct executor_ops {
	// Goes on from a native state. A refusal has its reason in `why`.
	enum entry (*enter)(struct executor *executor, struct task *task,
			    struct thread_state *state, struct buffer *why);
	// Logs what has run, and makes the state native. `at_call` is set at the entry to a system
	// call; it returns true if that is its own.
	bool (*leave)(struct executor *executor, struct task *task, struct thread_state *state,
		      bool at_call);
	// Whether this signal to an inside thread is its own, and dealt with. May be NULL.
	bool (*absorbs)(struct executor *executor, struct task *task, const siginfo_t *info);
	// For an outside thread: logs a run, and `sp` if that belongs with it.
	void (*log)(struct executor *executor, struct task *task, uint32_t id, uint64_t sp);
	// Waits until the sink has taken all full logs, and so is not in use. May be NULL.
	void (*drain)(struct executor *executor);
	// For an outside thread: gives the sink all that it has logged, after which the sink
	// is not in use. May be NULL.
	void (*flush)(struct executor *executor, struct task *task);
	// The memory in this range is being unmapped, replaced or given other rights.
	// `may_add_code` tells whether it may become executable. False if that cannot be allowed.
	bool (*remap)(struct space *space, uint64_t start, uint64_t size, bool may_add_code);
	// Whether a thread of its own is at work. May be NULL.
	bool (*is_busy)(struct executor *executor);

	void (*release_task)(struct executor *executor, struct task *task);
	// `tracee` is one of its threads, through which to tidy up, or NULL.
	void (*release_space)(struct space *space, struct tracee *tracee);
	void (*destroy)(struct executor *executor);
};

struct executor *stepper_create(struct run_sink *sink);
struct executor *translating_create(struct run_sink *sink);

static inline void executor_flush(struct executor *executor, struct task *task)
{
	if (executor->ops->flush)
		executor->ops->flush(executor, task);
}

static inline struct process *task_process(const struct task *task)
{
	return task->stream->thread->process;
}

// Takes note of code that has appeared in the task's process.
static inline void task_read_mappings(const struct task *task, uint64_t time_ns)
{
	struct recorder *recorder = task->space->runs.recorder;
	tasks_read_mappings(&recorder->tasks,
			    (struct task_event){ time_ns - recorder->start_ns, task->tracee->pid,
						 task->tracee->tid });
}

static inline uint64_t state_pc(const struct thread_state *state)
{
	return state->words[arch_native()->state.pc];
}

static inline uint64_t state_sp(const struct thread_state *state)
{
	return state->words[arch_native()->state.by_dwarf[arch_native()->sp]];
}
