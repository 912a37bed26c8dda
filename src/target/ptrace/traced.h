// The state behind struct tracer and struct tracee. Private to target/ptrace/.
#pragma once

#include <sys/ptrace.h>

#include "arch/syscall_entry.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/string_set.h"
#include "base/vector.h"
#include "target/procfs/proc.h"
#include "target/ptrace/conflict.h"
#include "target/ptrace/idle_poll.h"
#include "target/ptrace/tracer.h"
#include "target/retry/retry.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

// How long a transfer may make no progress while we wait to detach.
#define STALL_NS (200 * NS_PER_MS)

// Where a thread is in its current system call, as far as we know.
enum call_phase {
	CALL_NONE,
	CALL_ENTERED,
	CALL_RESTARTING, // the kernel will enter it again, unless a signal handler runs first
	CALL_NEEDS_RETRY, // the call ended early; the registers are those of its return
	CALL_REWOUND, // the registers are set for the retry's next step
	CALL_RETRYING, // the thread is inside that step
};

// When a thread makes extra system call stops, whatever its resume mode, so that its calls can be
// checked for a conflict.
enum conflict_check {
	CHECK_NEVER,
	CHECK_IN_HANDLER, // until it returns from a signal handler
	CHECK_AFTER_FORK, // for `calls_to_check` calls
	CHECK_ALWAYS,
};

struct traced {
	struct tracee tracee; // first, so that traced_of() is a cast
	struct tracer *tracer;
	// Set from a new child's first stop until its parent's clone event has been handled.
	uint64_t early_since_ns;
	pid_t parent_pid; // of a process that we saw start; else 0
	bool is_unannounced; // the caller gets no events for it

	// The current stop.
	bool is_held, in_group_stop, at_call_exit;
	bool at_event; // inside clone or exec
	bool at_call_entry;
	int signal; // to deliver
	struct thread_state state;
	size_t state_size; // 0 until it is read

	bool interrupt_wanted;
	// How many of the next stops our PTRACE_INTERRUPT may have caused. An interrupt that is
	// sent to a stopped thread takes effect after that stop, so this starts at 2.
	uint8_t suspect_stops;
	bool is_detaching;

	enum conflict_check conflict_check;
	unsigned calls_to_check; // after a fork
	bool is_debugger;
	uint64_t exec_sp; // the initial sp of a program to be executed again untraced; else 0
	bool awaits_detaches; // held at its call's entry until a conflict's threads are detached
	// Where /proc does not show which signals have handlers: sp at a signal's delivery. If sp
	// is the same at the next stop, no handler has started.
	uint64_t probed_sp;

	enum call_phase phase;
	bool stops_at_calls; // it was resumed with PTRACE_SYSCALL
	bool entry_reported;
	bool entry_was_seen; // so `retry.started_ns` is exact
	uint8_t blind_retries; // steps since the last signal, where pending signals are hidden
	bool first_argument_differs; // between the call and the last step of its retry
	uint32_t abi;
	struct retry retry; // holds the current call, even if that needs no retry
	uint64_t resume_pc, resume_number; // to restore after each step of a retry
	uint64_t signalled_pc, signalled_sp; // where a real signal last ended a call
};

DEFINE_MAP(traced_map, struct traced *)

struct wait_result {
	pid_t tid;
	int status;
};

struct tracer {
	struct tracer_options options;
	struct traced_map all;
	struct idle_poller idle_poller;
	size_t early_children;
	uint64_t now_ns; // when the current stop was seen
	uint64_t ignored_signal_ns; // when a tracee last got a signal that it ignores

	struct error *failure;
	bool lacks_syscall_info;
	struct string_set reasons; // for tracees' conflicts
	uint64_t conflict_deadline_ns; // while a tracee `awaits_detaches`; else 0

	uint64_t timer_due_ns; // when run_timers() is due; 0 for never
	struct id_list to_rescan; // processes whose threads are to be listed again

	// While we detach from all tracees, an interrupted wait is left to the kernel to restart,
	// and a transfer is retried only while it makes progress. DETACHING_NOW retries nothing.
	enum {
		ATTACHED,
		DETACHING,
		DETACHING_NOW
	} detach_mode;
	uint64_t detach_start_ns;
	size_t short_transfers;

	// Stops are collected in batches, because waitpid() favours the same few threads.
	VECTOR(struct wait_result) waiting;
	size_t waiting_taken;

	// The events of one stop. Their threads stay stopped until all have been returned.
	VECTOR(struct stop) events;
	size_t events_taken;
	struct stop current;
	VECTOR(struct traced *) to_resume, to_free;
};

static inline struct traced *traced_of(struct tracee *tracee)
{
	return (struct traced *)tracee;
}

// Makes a ptrace request that is allowed to fail. ptrace(2) declares pointers, but takes numbers.
static inline long traced_try(const struct traced *t, int request, uintptr_t address,
			      uintptr_t data)
{
	return ptrace(request, t->tracee.tid, address, data);
}

// Makes a request that must succeed: an error becomes tracer_failure().
#define traced_request(t, request, address, data) \
	traced_check(t, #request, traced_try(t, request, address, data))
// tracee.c: returns `result`, and keeps errno.
long traced_check(const struct traced *t, const char *request, long result);

static inline uint64_t state_sp(const struct thread_state *state)
{
	return state->words[arch_native()->state.by_dwarf[arch_native()->sp]];
}

static inline void state_put_call(struct thread_state *state, const struct system_call *call)
{
	const struct state_layout *layout = &arch_native()->state;
	for (size_t i = 0; i < ARRAY_LEN(call->args); i++)
		state->words[layout->syscall_args[i]] = call->args[i];
	state->words[layout->syscall_number] = call->number;
}

// A leader that has exited before its other threads can be neither stopped nor detached.
static inline bool traced_is_zombie_leader(const struct traced *t)
{
	return t->tracee.tid == t->tracee.pid && proc_state(t->tracee.tid) == 'Z';
}

// Once tracee_state() has read the registers.
static inline struct syscall_registers traced_syscall_registers(const struct traced *t)
{
	return arch_syscall_registers(arch_native(), &t->state, t->state_size, (struct span){ 0 });
}

// Whether waitid() has reported a ptrace stop. gVisor reports one as a death by signal 0x7f.
static inline bool waitid_found_stop(const siginfo_t *info)
{
	return info->si_code == CLD_TRAPPED ||
	       (info->si_code == CLD_KILLED && info->si_status == 0x7f);
}

// attach.c
uintptr_t tracer_ptrace_options(const struct tracer *tracer);

// wait.c
struct traced *traced_add(struct tracer *tracer, pid_t pid, pid_t tid);
void traced_report(struct traced *t, struct stop stop);
// Reports the tracee's last event, and removes it from the tracer.
void traced_remove(struct traced *t, struct stop stop);
// Has run_timers() called at `time_ns` or earlier. A time of 0 does nothing.
void tracer_arm_timer(struct tracer *tracer, uint64_t time_ns);

// detach.c: starts to detach each tracee, or kills it if `kill_on_exit` is set.
void tracer_begin_detach(struct tracer *tracer);

// attach.c: seizes the threads that were being cloned during the attach to their process.
void attach_late_threads(struct tracer *tracer);

// tracee.c: interrupts the thread, without an event for the caller.
void traced_force_stop(struct traced *t);

// conflict_detach.c: whether threads need extra stops for their calls to be checked.
static inline bool tracer_checks_calls(const struct tracer *tracer)
{
	return tracer->options.detaches_on_conflict && tracer->options.resume_mode == RESUME_CONT;
}

void conflict_on_new_program(struct traced *t, enum ptrace_use use);
void conflict_on_exec(struct traced *t);
void conflict_on_birth(struct traced *child, struct traced *parent);
void conflict_on_crash(struct traced *t);
void conflict_on_entry(struct traced *t);
void conflict_on_exit(struct traced *t);
// Returns whether it has released the threads that were held for a conflict.
bool conflict_release_held(struct tracer *tracer);

// syscall_stops.c: follows a thread through a system call.
void call_at_entry(struct traced *t, bool is_seccomp);
void call_at_exit(struct traced *t);
// At a call's exit: has the thread make `call` next, with nothing restored afterwards.
void call_replace(struct traced *t, const struct system_call *call);
// At a signal that may or may not be ignored. call_end_probe() finds out at the next stop.
void call_at_unknown_signal(struct traced *t);
// At every stop, before any other handling.
void call_end_probe(struct traced *t);
// At any other stop on the way back to user space. `is_real`: an untraced thread would have been
// interrupted here too.
void call_at_interruption(struct traced *t, bool is_real);
// Sets the registers for a retry, if one is due. Returns whether the next syscall stop is needed.
bool call_before_resume(struct traced *t);
// Returns whether the thread can be detached now.
bool call_before_detach(struct traced *t);

// What /proc says of a thread's signals. Bit N-1 stands for signal N.
struct signal_masks {
	bool are_known; // gVisor says nothing
	uint64_t pending; // and not blocked
	uint64_t ignored; // by choice or by default
};

struct signal_masks traced_signals(const struct traced *t);
// False only if no signal is queued for the thread or its process. Far quicker than the masks.
bool traced_may_have_signals(const struct traced *t);
// Looks through the signals that are queued for this thread alone.
bool traced_has_pending(const struct traced *t, bool (*matches)(const siginfo_t *info));
