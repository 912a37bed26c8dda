// Completes a system call that ended early only because its thread is traced: it was woken by
// PTRACE_INTERRUPT, or by a signal that an untraced thread would have ignored. The kernel restarts
// most calls by itself. A retry is for those that fail with EINTR, and for short transfers.
//
// A retry is a series of steps, each a system call that the thread makes from the original call's
// instruction. Between steps the registers are as at the original's return, so a retry can be
// abandoned at any stop. Private to target/.
#pragma once

#include "arch/arch.h"

struct system_call {
	uint64_t number, args[6];
};

struct retry {
	pid_t pid, tid;
	struct system_call call; // the original
	uint64_t started_ns;
	int64_t result; // what the original returns if the retry ends here
	uint64_t deadline_ns; // if not 0: the current step has to be interrupted then
	uint64_t progress_ns; // when something was last seen to be transferred; else 0

	// The rest is private.
	const struct retry_rule *rule;
	uint64_t goal; // how much the original would have waited for
	uint64_t expected; // how much the current step should transfer
	uint64_t vtime_ns; // a raw terminal's VTIME; else 0
	uint64_t length_address; // if not 0: the msg_len of the message that this step completes
	bool peeks;
};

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

// A call that fails with EINTR, and whose argument `arg` is a timeout in ms or points to one.
struct retry_timed_call {
	uint32_t number;
	uint8_t arg;
	bool in_ms;
};

// Gives the `index`th such call, or returns false after the last.
bool retry_timed_call_at(size_t index, struct retry_timed_call *ret);

// The kernel's internal error codes for a call that it may restart.
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

static inline bool result_means_restart(int64_t result)
{
	return (result <= -ERESTARTSYS && result >= -ERESTARTNOHAND) ||
	       result == -ERESTART_RESTARTBLOCK;
}
