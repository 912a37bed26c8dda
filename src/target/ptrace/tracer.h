// The interface to target/ptrace/, the one place that uses ptrace. It follows threads through
// clone, fork and exec, and turns their stops into events that mean the same on every CPU.
//
// A stop is invisible to the target. Job control works, and signals are delivered as usual. A call
// that was interrupted only because of tracing is retried with the time that it had left, and a
// short transfer is completed (see target/retry/retry.h). Either is reported as one call.
//
// The thread that creates a tracer makes all calls on it, and is the only one to wait for children
// meanwhile. If sonde dies or detaches, the tracees run on, unless `kill_on_exit` is set.
#pragma once

#include <signal.h>

#include "arch/arch.h"
#include "target/launch.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

static inline bool signal_is_fault(const siginfo_t *info)
{
	int number = info->si_signo;
	return info->si_code > 0 && (number == SIGTRAP || number == SIGSEGV || number == SIGBUS ||
				     number == SIGILL || number == SIGFPE || number == SIGSYS);
}

static inline bool signal_is_crash(const siginfo_t *info)
{
	return signal_is_fault(info) || info->si_signo == SIGABRT;
}

static inline bool signal_is_step(const siginfo_t *info)
{
	return info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE;
}

static inline bool signal_is_breakpoint(const siginfo_t *info)
{
	return info->si_signo == SIGTRAP &&
	       (info->si_code == SI_KERNEL || info->si_code == TRAP_BRKPT);
}

enum resume_mode {
	RESUME_CONT, // it stops for system calls only where a seccomp filter says so
	RESUME_SYSCALL, // it stops at every entry and exit
	// As RESUME_CONT, but every stop is an event. In a process with one thread, no stop comes
	// between a breakpoint and its signal.
	RESUME_BREAKPOINTS,
	RESUME_STEP, // it gets a SIGTRAP after each instruction
};

struct tracee {
	// These are for the caller to read.
	pid_t pid, tid;
	bool is_stopped;
	uint32_t stop_count; // including stops that gave no event
	const char *conflict; // if it is being detached for a conflict: the reason, as a clause
	bool has_leak_check; // its program has LeakSanitizer, so it stops at every call
	// The caller may set these. A new tracee inherits its parent's resume mode.
	enum resume_mode resume_mode;
	bool wants_exit; // set it at STOP_ENTRY to get that call's exit, in any resume mode
	// If the caller has seen the thread blocked: when, and its count of runs in schedstat. A
	// retry then counts the call's timeout from that time.
	struct {
		uint64_t time_ns, runs;
	} seen_waiting;
	void *data;
};

enum stop_kind {
	STOP_BIRTH, // the first stop of a new thread or process, before any event of its own
	STOP_EXEC, // the process's other threads are gone, and this one has its id
	STOP_ENTRY,
	STOP_EXIT,
	STOP_SIGNAL, // it is about to be delivered
	STOP_INTERRUPT, // the answer to tracee_interrupt(), unless another stop came first
	STOP_DYING, // only after tracee_set_exitkill(); its registers can still be read
	STOP_DEATH, // the tracee is freed by the next call on the tracer
	STOP_DETACHED, // the same
};

struct stop {
	enum stop_kind kind;
	struct tracee *tracee;
	uint64_t time_ns; // on the monotonic clock
	union {
		struct {
			struct tracee *parent; // stopped too; NULL if it was killed meanwhile
			bool is_vfork;
		} birth;
		pid_t former_tid;
		struct {
			uint32_t abi, number;
			uint64_t args[6];
		} entry;
		int64_t result;
		struct {
			siginfo_t info;
			bool is_ignored; // an untraced thread would not have noticed it
		} signal;
		struct {
			int status; // as wait(2) gives it
			bool is_replaced; // a leader whose id went to the thread that called exec
		};
	};
};

struct tracer_options {
	struct launch *launch; // borrowed, or NULL; the tracer reports the command's end to it
	enum resume_mode resume_mode;
	bool follows_children; // and threads
	bool kill_on_exit; // PTRACE_O_EXITKILL; it also turns seccomp stops on
	// Detach from a tracee before it does what it cannot do while traced (see conflict.h), and
	// from all tracees once the kernel has refused a request.
	bool detaches_on_conflict;
	// Attaches are brief, so refuse a process that may trace itself at any time.
	bool is_brief;
	bool uses_idle_poll; // see idle_poll.h
	// If set, it is called for a tracee that has ended, while /proc still has its times.
	void (*before_reaping)(void *context, struct tracee *tracee);
	void *context;
};

struct tracer;

struct tracer *tracer_create(struct tracer_options options);
// Detaches from all tracees first, as tracer_detach_all() does.
void tracer_destroy(struct tracer *tracer);
DEFINE_CLEANUP(tracer)

// Attaches to one thread, and stops it only if its resume mode needs that. The error gives the true
// cause of a refusal, and its code is ESRCH if the thread is gone. `ret` may be NULL.
MUST_USE struct error *tracer_attach(struct tracer *tracer, pid_t tid, struct tracee **ret);
// Attaches to all threads of a process, those that start meanwhile included.
MUST_USE struct error *tracer_attach_process(struct tracer *tracer, pid_t pid);

// The first request that failed for another cause than its tracee's death, or NULL. Events may be
// missing from then on. The tracer owns it.
const struct error *tracer_failure(const struct tracer *tracer);

struct tracee *tracer_find(const struct tracer *tracer, pid_t tid);
size_t tracer_count(const struct tracer *tracer);
// Visits each tracee, from `*cursor` = 0 on, and returns NULL after the last.
struct tracee *tracer_each(const struct tracer *tracer, size_t *cursor);

// The next event, or NULL if there is none now. Ask again after a SIGCHLD, and every few tens of
// milliseconds in any case. The event lasts until the next call, which also resumes its tracee
// unless that is held or was resumed already.
const struct stop *tracer_next(struct tracer *tracer);
// The same, but it sleeps until there is a stop or a signal handler has run (see base/alarm.h).
const struct stop *tracer_wait(struct tracer *tracer);

// For a tracee that is stopped. A tracee can be killed at any moment, which makes these fail, or
// do nothing; its STOP_DEATH follows.

// If this ends a retry, the tracee stays stopped until tracer_next() has returned the STOP_EXIT.
void tracee_resume(struct tracee *tracee);
// Keeps it stopped until tracee_resume(), or until it is killed.
void tracee_hold(struct tracee *tracee);
// At STOP_SIGNAL: suppresses the signal, which sonde itself has caused.
void tracee_drop_signal(struct tracee *tracee);
// At STOP_ENTRY: checks this one call, as the option `detaches_on_conflict` does for all.
void tracee_check_conflict(struct tracee *tracee);
// Whether the stop interrupted a call in which the tracee was blocked, or about to block.
bool tracee_was_blocked(struct tracee *tracee);
// The general registers, as the program sees them. NULL also for a 32-bit thread.
const struct thread_state *tracee_state(struct tracee *tracee);
bool tracee_set_state(struct tracee *tracee, const struct thread_state *state);
// The same by DWARF number. Of a 32-bit thread it gives only pc, and sets `*ret_is_foreign`.
bool tracee_registers(struct tracee *tracee, struct registers *ret, bool *ret_is_foreign);
// The pointer to its thread-local storage, or 0.
uint64_t tracee_thread_pointer(struct tracee *tracee);

// For any tracee.

// Makes it stop soon. A thread that is stopped by job control answers too.
void tracee_interrupt(struct tracee *tracee);
// Detaches as soon as the program cannot notice, which may be only once a retried call returns. The
// tracee's next event is STOP_DETACHED or STOP_DEATH.
void tracee_detach(struct tracee *tracee);
// Detaches from all tracees within a bounded time, and drops their remaining events. Returns how
// many were in a transfer that had stalled, and so get a short result.
size_t tracer_detach_all(struct tracer *tracer);
