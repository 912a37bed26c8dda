// Finishes a system call that was cut short because its thread is traced: by an interrupt of ours,
// or by a signal that an untraced thread would have ignored. The kernel restarts most calls by
// itself. This is for those that fail with EINTR, and for transfers that return early.
//
// A repair is a series of calls that the thread makes at the place of the original one. Between
// two of them its registers are those of the original's return, so it can be given up at any stop.
// Private to this layer.
#pragma once

#include "arch/arch.h"

struct system_call {
	uint64_t number, args[6];
};

struct repair {
	pid_t pid, tid;
	struct system_call call; // the original
	uint64_t started_ns;
	int64_t result; // what the original returns if the repair ends here
	uint64_t deadline_ns; // if not 0: the current step has to be interrupted then
	uint64_t progress_ns; // when something was last seen to be transferred; else 0

	// The rest is private.
	const struct remedy *remedy;
	uint64_t goal; // how much the original would have waited for
	uint64_t expected; // how much the current step should transfer
	uint64_t patience_ns; // how long a terminal waits for a byte; else 0
	uint64_t length_address; // if not 0, the step ends a message whose length is kept there
	bool peeks;
};

enum repair_need {
	REPAIR_NONE,
	REPAIR_IF_DISTURBED, // the result is also one that the call gives in the normal course
	REPAIR_NEEDED,
};

// The caller sets the public members first. This goes by the numbers alone, and is quick.
enum repair_need repair_begin(struct repair *repair);
// Looks at the target, to tell whether a call that was disturbed would have gone on. Ask before
// each step.
bool repair_confirm(struct repair *repair);
// In place of those two, where the kernel is about to restart the call: whether a repair does
// better.
bool repair_replaces_restart(struct repair *repair);
// Whether an interruption of a step undoes its work.
bool repair_starts_over(const struct repair *repair);
// Any other call can be cut only by EINTR, which a driver or a FUSE server gives.
bool repair_is_listed(uint64_t number);
// The next call to make. It may use `scratch`, the address of 64 free bytes in the target. False if
// the repair is over.
bool repair_next(struct repair *repair, uint64_t scratch, struct system_call *ret);
// Takes that call's result, and says whether another is needed.
enum repair_need repair_advance(struct repair *repair, int64_t result);

// The calls that fail with EINTR and take a timeout: ms in argument `arg`, or else a pointer there.
struct timed_call {
	uint32_t number;
	uint8_t arg;
	bool in_ms;
};

// False after the last.
bool repair_timed_call(size_t index, struct timed_call *ret);

// What a call returns inside the kernel when that may restart it.
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

static inline bool result_means_restart(int64_t result)
{
	return (result <= -ERESTARTSYS && result >= -ERESTARTNOHAND) ||
	       result == -ERESTART_RESTARTBLOCK;
}
