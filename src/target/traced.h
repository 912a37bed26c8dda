// The state behind struct tracer and struct tracee. Private to this layer.
#pragma once

#include <sys/ptrace.h>

#include "base/map.h"
#include "base/vector.h"
#include "target/proc.h"
#include "target/repair.h"
#include "target/tracer.h"
#include "target/warmer.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
// Past x86-64's red zone, but within what Go keeps free below its small stacks.
#define SCRATCH_BELOW_SP 256

// Where a thread is in its current system call, as far as we know.
enum call_phase {
	CALL_NONE,
	CALL_ENTERED,
	CALL_RESTARTING, // the kernel will enter it again, unless a signal handler runs first
	CALL_CUT, // it needs a repair, and the registers are those of its return
	CALL_REWOUND, // the registers are set for the repair's next step
	CALL_REPEATING, // the thread is inside that step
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
	int signal; // to deliver
	struct thread_state state;
	size_t state_size; // 0 until it is read

	bool interrupt_wanted;
	// An interrupt that is sent to a stopped thread takes effect after that stop, so it can be
	// behind either of the next two.
	uint8_t stops_under_suspicion;
	bool is_leaving;

	enum call_phase phase;
	bool was_watched; // it was resumed so as to stop at system calls
	bool entry_reported;
	bool entry_was_seen; // so `repair` has its true start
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

	uint64_t chores_due_ns; // 0 if there are none
	struct id_list to_list_again; // processes

	// Once we are leaving, waits are handed back to the kernel; later, transfers are left
	// short.
	enum {
		STAYING,
		LEAVING,
		LEAVING_NOW
	} urgency;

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

// ptrace(2) takes numbers where it declares pointers.
static inline long traced_request(const struct traced *t, int request, uintptr_t address,
				  uintptr_t data)
{
	return ptrace(request, t->tracee.tid, address, data);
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

// attach.c: takes the threads that were being started while their process was attached to.
void attach_latecomers(struct tracer *tracer);

// tracee.c: makes it stop, without an event for the caller.
void traced_nudge(struct traced *t);

// tracee_call.c: the thread's way through a system call.
void call_at_syscall_stop(struct traced *t);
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
	uint64_t pending; // and not blocked
	uint64_t ignored; // by choice or by default
};

struct signal_masks traced_signals(const struct traced *t);
// Looks through the signals that are queued for this thread alone.
bool traced_has_pending(const struct traced *t, bool (*matches)(const siginfo_t *info));
