// For engines that redirect a tracee's execution: control of its signals and single steps, and the
// injection of system calls.
#pragma once

#include "target/ptrace/tracer.h"

// Whether the tracee's next instruction will be the one at its pc: it is not in a system call, will
// not restart one, and has no signal to be delivered.
bool tracee_resumes_at_pc(struct tracee *tracee);
// Whether it has been killed since its stop, which explains any failure.
bool tracee_was_killed(struct tracee *tracee);

// Sets or clears PTRACE_O_EXITKILL and PTRACE_O_TRACEEXIT, which new children inherit. With them,
// the tracee is killed if sonde dies, and reports STOP_DYING before it exits.
void tracee_set_exitkill(struct tracee *tracee, bool is_on);

// Reads one of its seccomp filters into room for BPF_MAXINSNS, and returns its length. The caller
// needs CAP_SYS_ADMIN, and must have no filter itself. A failure gives a negative errno: ENOENT
// after the last.
long tracee_read_filter(struct tracee *tracee, size_t index, struct sock_filter *ret);

// At STOP_SIGNAL.
void tracee_set_siginfo(struct tracee *tracee, const siginfo_t *info);

// Bit N-1 stands for signal N.
uint64_t tracee_signal_mask(struct tracee *tracee);
void tracee_set_signal_mask(struct tracee *tracee, uint64_t mask);
// Whether the tracee neither blocks nor ignores the signal.
bool tracee_takes_signal(struct tracee *tracee, int number);

// Whether a step from `step_pc` has run, but an interrupt or group-stop came before its SIGTRAP.
bool tracee_has_step_pending(struct tracee *tracee, uint64_t step_pc);
// Waits until no other tracee is in the middle of a step. False if that took too long.
bool tracee_await_other_steps(struct tracee *tracee);

// Makes a tracee run system calls for us, and restores its state afterwards.
struct injection {
	struct tracee *tracee;
	uint64_t instruction; // the address of a system call instruction in the target
	uint64_t scratch; // of 64 free bytes in the target
	struct thread_state saved;
	uint64_t saved_mask;
	int held_signal;
	bool is_broken; // the tracee has died meanwhile
};

// Returns false if calls cannot be injected at this stop. They can if tracee_resumes_at_pc(), or if
// the tracee was interrupted in a wait.
bool injection_begin(struct injection *injection, struct tracee *tracee);
// Returns the result, which is a negative errno for a failure.
int64_t injection_call(struct injection *injection, uint64_t number, const uint64_t args[6]);
#define INJECT(injection, number, ...) \
	injection_call(injection, number, (uint64_t[6]){ __VA_ARGS__ })
void injection_end(struct injection *injection);
