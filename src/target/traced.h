// The state behind struct tracer and struct tracee. Private to this layer.
#pragma once

#include <sys/ptrace.h>

#include "arch/syscall_entry.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/string_set.h"
#include "base/vector.h"
#include "target/conflict.h"
#include "target/proc.h"
#include "target/repair.h"
#include "target/tracer.h"
#include "target/warmer.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

// How long a transfer may make no progress while we are leaving.
#define STALL_NS (200 * NS_PER_MS)

// Where a thread is in its current system call, as far as we know.
enum call_phase {
	CALL_NONE,
	CALL_ENTERED,
	CALL_RESTARTING, // the kernel will enter it again, unless a signal handler runs first
	CALL_CUT, // it needs a repair, and the registers are those of its return
	CALL_REWOUND, // the registers are set for the repair's next step
	CALL_REPEATING, // the thread is inside that step
};

// When a thread stops at system calls, whatever its pace, so that we can look for a conflict.
enum screening {
	SCREEN_NOTHING,
	SCREEN_IN_HANDLER, // until it returns from a signal handler
	SCREEN_AFTER_FORK, // for some calls
	SCREEN_ALWAYS,
};

struct traced {
	struct tracee tracee; // first, so that the caller's pointers lead back here
	struct tracer *tracer;
	uint64_t unborn_since_ns; // while its first stop has come, but not its parent's news of it
	pid_t parent_pid; // of a process that we saw start; else 0
	bool is_unknown; // the caller has never heard of it

	// The current stop.
	bool is_held, in_group_stop, at_call_exit;
	bool at_event; // inside clone or exec
	bool at_call_entry;
	int signal; // to deliver
	struct thread_state state;
	size_t state_size; // 0 until it is read

	bool interrupt_wanted;
	// An interrupt that is sent to a stopped thread takes effect after that stop, so it can be
	// behind either of the next two.
	uint8_t stops_under_suspicion;
	bool is_leaving;

	enum screening screening;
	unsigned calls_to_screen; // after a fork
	bool is_debugger;
	uint64_t exec_sp; // the first sp of a program that is to start again untraced; else 0
	bool awaits_others; // it stays at its call's entry until they have been let go
	// Where /proc does not say which signals are handled: sp at the delivery of one. If it is
	// the same at the next stop, no handler has begun.
	uint64_t probed_sp;

	enum call_phase phase;
	bool was_watched; // it was resumed so as to stop at system calls
	bool entry_reported;
	bool entry_was_seen; // so `repair` has its true start
	uint8_t blind_repeats; // steps since the last signal, where we cannot see pending ones
	bool first_argument_differs; // between the call and the last step of its repair
	uint32_t abi;
	struct repair repair; // has the current call, whether or not that needs one
	uint64_t resume_pc, resume_number; // to restore after each step of a repair
	uint64_t settled_pc, settled_sp; // where a real signal last decided a call's result
};

DEFINE_MAP(traced_map, struct traced *)

struct wait_result {
	pid_t tid;
	int status;
};

struct tracer {
	struct tracer_options options;
	struct traced_map all;
	struct warmer warmer;
	size_t unborn;
	uint64_t now_ns; // when the current stop was seen
	uint64_t ignored_signal_ns; // when the last one was

	struct error *failure;
	bool lacks_syscall_info;
	struct string_set reasons; // for tracees' conflicts
	uint64_t yield_deadline_ns; // while a tracee awaits others; else 0

	uint64_t chores_due_ns; // 0 if there are none
	struct id_list to_list_again; // processes

	// Once we are leaving, waits are handed back to the kernel, and transfers are left short if
	// they stall. In the end they are left short anyway.
	enum {
		STAYING,
		LEAVING,
		LEAVING_NOW
	} urgency;
	uint64_t leaving_ns; // since when
	size_t left_short;

	// Stops that wait their turn. Left to itself, the kernel favours the same few threads.
	VECTOR(struct wait_result) waiting;
	size_t waiting_taken;

	// What one stop gave rise to. Its threads stay stopped until these are handed out.
	VECTOR(struct stop) events;
	size_t events_taken;
	struct stop current;
	VECTOR(struct traced *) to_resume, to_free;
};

static inline struct traced *traced_of(struct tracee *tracee)
{
	return (struct traced *)tracee;
}

// For a request that we can do without. ptrace(2) takes numbers where it declares pointers.
static inline long traced_try(const struct traced *t, int request, uintptr_t address,
			      uintptr_t data)
{
	return ptrace(request, t->tracee.tid, address, data);
}

// For any other: a refusal becomes the tracer's failure.
#define traced_request(t, request, address, data) \
	traced_check(t, #request, traced_try(t, request, address, data))
// tracee.c: returns `result`, and keeps errno.
long traced_check(const struct traced *t, const char *request, long result);

static inline uint64_t state_sp(const struct thread_state *state)
{
	return state->words[arch_native()->state.by_dwarf[arch_native()->sp]];
}

// Once tracee_state() has read the registers.
static inline struct syscall_registers traced_syscall_registers(const struct traced *t)
{
	return arch_syscall_registers(arch_native(), &t->state, t->state_size, (struct span){ 0 });
}

// For what waitid() gives. gVisor describes a stop as a death by signal 0x7f.
static inline bool waitid_found_stop(const siginfo_t *info)
{
	return info->si_code == CLD_TRAPPED ||
	       (info->si_code == CLD_KILLED && info->si_status == 0x7f);
}

// attach.c
uintptr_t tracer_ptrace_options(const struct tracer *tracer);

// tracer.c
struct traced *traced_add(struct tracer *tracer, pid_t pid, pid_t tid);
void traced_report(struct traced *t, struct stop stop);
// Reports its last event, and forgets it.
void traced_remove(struct traced *t, struct stop stop);
// Has the chores done at that time, unless it is 0.
void tracer_wake_by(struct tracer *tracer, uint64_t time_ns);

// tracer_leave.c: has each tracee detached, or killed if it cannot do without us.
void tracer_dismiss_all(struct tracer *tracer);

// attach.c: takes the threads that were being started while their process was attached to.
void attach_latecomers(struct tracer *tracer);

// tracee.c: makes it stop, without an event for the caller.
void traced_nudge(struct traced *t);

// tracee_syscall_info.c: at a syscall stop. These fail if the thread has been killed.
bool traced_read_entry(struct traced *t, uint32_t *ret_abi, struct system_call *ret);
bool traced_read_result(struct traced *t, int64_t *ret);
// At a later stop, where the result has overwritten the first argument.
bool traced_recover_first_argument(const struct traced *t, struct system_call *call);

// tracee_yield.c
static inline bool tracer_screens_calls(const struct tracer *tracer)
{
	return tracer->options.yields && tracer->options.pace == PACE_FREE;
}

void yield_at_new_program(struct traced *t, enum ptrace_use use);
void yield_at_exec(struct traced *t);
void yield_at_birth(struct traced *child, struct traced *parent);
void yield_at_crash(struct traced *t);
void yield_at_entry(struct traced *t);
void yield_at_exit(struct traced *t);
// Returns whether it has released the threads that awaited others.
bool yield_release_held(struct tracer *tracer);

// tracee_call.c: the thread's way through a system call.
void call_at_entry(struct traced *t, bool is_seccomp);
void call_at_exit(struct traced *t);
// At a call's exit: has the thread make this one next, with nothing restored afterwards.
void call_replace(struct traced *t, const struct system_call *call);
// At a signal of which we cannot tell whether it is ignored. The next stop tells.
void call_at_unknown_signal(struct traced *t);
// At every stop, before the rest.
void call_end_probe(struct traced *t);
// At any other stop on the way back to user space. `is_real`: an untraced thread would have been
// interrupted here too.
void call_at_interruption(struct traced *t, bool is_real);
// Sets the registers for a repair, if one is due. Returns whether we must see the next syscall
// stop.
bool call_before_resume(struct traced *t);
// Returns whether the thread can be let go now.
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
