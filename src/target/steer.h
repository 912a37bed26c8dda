// For an engine that takes charge of where a stopped tracee runs.
#pragma once

#include "target/tracer.h"

// Whether its next instruction will be the one at its pc: it is in no system call, will not restart
// one, and has no signal to be given.
bool tracee_is_at_rest(struct tracee *tracee);
// Whether it has been killed since its stop, which explains any failure.
bool tracee_was_killed(struct tracee *tracee);

// A bound tracee, and each that it starts, is killed if we die, and has a STOP_DYING before it
// does.
void tracee_bind(struct tracee *tracee, bool is_bound);

// Reads one of its seccomp filters into room for BPF_MAXINSNS, and returns its length. That takes
// CAP_SYS_ADMIN, and no filter of our own. A failure gives a negative errno: ENOENT after the last.
long tracee_read_filter(struct tracee *tracee, size_t index, struct sock_filter *ret);

// At STOP_SIGNAL.
void tracee_set_siginfo(struct tracee *tracee, const siginfo_t *info);

// Bit N-1 stands for signal N.
uint64_t tracee_signal_mask(struct tracee *tracee);
void tracee_set_signal_mask(struct tracee *tracee, uint64_t mask);
// Whether it neither blocks nor ignores this one.
bool tracee_takes_signal(struct tracee *tracee, int number);

static inline bool signal_is_step(const siginfo_t *info)
{
	return info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE;
}

static inline bool signal_is_breakpoint(const siginfo_t *info)
{
	return info->si_signo == SIGTRAP &&
	       (info->si_code == SI_KERNEL || info->si_code == TRAP_BRKPT);
}

// An interrupt or a group stop can come between a step, which began at `step_pc`, and its signal.
bool tracee_has_step_pending(struct tracee *tracee, uint64_t step_pc);
// Waits until no other tracee is in the middle of a step. False if that took too long.
bool tracee_steps_alone(struct tracee *tracee);

// System calls that a tracee makes for us, after which it is as it was.
struct injection {
	struct tracee *tracee;
	uint64_t instruction; // the address of one that makes a system call
	uint64_t scratch; // of 64 free bytes in the target
	struct thread_state saved;
	uint64_t saved_mask;
	int held_signal;
	bool is_broken; // it has died meanwhile
};

// False if it cannot at this stop. It can when it is at rest, or was interrupted in a wait.
bool injection_begin(struct injection *injection, struct tracee *tracee);
// Returns the result, which is a negative errno for a failure.
int64_t injection_call(struct injection *injection, uint64_t number, const uint64_t args[6]);
#define INJECT(injection, number, ...) \
	injection_call(injection, number, (uint64_t[6]){ __VA_ARGS__ })
void injection_end(struct injection *injection);
