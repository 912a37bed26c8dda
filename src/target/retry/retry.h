// Completes a system call that ended early only because its thread is traced: it was woken by
// PTRACE_INTERRUPT, or by a signal that an untraced thread would have ignored. The kernel restarts
// most calls by itself. A retry is for those that fail with EINTR, and for short transfers.
//
// A retry is a series of steps, each a system call that the thread makes from the original call's
// instruction. Between steps the registers are as at the original's return, so a retry can be
// abandoned at any stop. Private to target/.
#pragma once

#include "target/retry/state.h"

enum retry_need {
	RETRY_NONE,
	// The call can also give this result untraced, so retry only if tracing woke the thread.
	RETRY_IF_WOKEN,
	RETRY_NEEDED,
};

// Decides from the call's registers alone, which is quick. Set the public members first.
enum retry_need retry_begin(struct retry *retry);
// Inspects the target, and returns whether the call would have gone on had it not been woken. Call
// it before each step.
bool retry_confirm(struct retry *retry);
// Replaces retry_begin() and retry_confirm() where the kernel is about to restart the call. Returns
// whether to retry instead, because the restart would reset a timeout.
bool retry_replaces_restart(struct retry *retry);
// Whether an interruption of a step undoes its work.
bool retry_starts_over(const struct retry *retry);
// Whether the call has a rule. Others can end early only with EINTR from a driver or a FUSE server.
bool retry_is_listed(uint64_t number);
// Gives the next step, which may use the 64 free bytes at `scratch` in the target. Returns false if
// the retry is over.
bool retry_next(struct retry *retry, uint64_t scratch, struct system_call *ret);
// Takes the step's result, and returns whether another step is needed.
enum retry_need retry_advance(struct retry *retry, int64_t result);

// The kernel's internal error codes for a call that it may restart.
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

static inline bool result_means_restart(int64_t result)
{
	return (result <= -ERESTARTSYS && result >= -ERESTARTNOHAND) ||
	       result == -ERESTART_RESTARTBLOCK;
}
