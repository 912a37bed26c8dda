// The fast path of call counting, which handles nearly all runs: those that end in a local branch,
// or in an ordinary call, return or jump. It does inline what shadow_stack.h would do.
#pragma once

#include "exact/count/shadow_stack.h"
#include "exact/runs.h"

// How a run ends, which decides what to do once the next run shows where the branch led.
enum run_ending {
	ENDS_LOCALLY,
	ENDS_OUTSIDE, // by a direct jump out of its function
	// These are followed by sp in the log.
	ENDS_IN_CALL,
	ENDS_IN_RETURN,
	ENDS_IN_JUMP,
	ENDS_IN_SIGNAL,
	ENDS_IN_RESUME, // from a signal, or a restartable sequence
};

struct run_info {
	// These three belong to the thread that owns the table.
	uint64_t count;
	uint32_t arc; // the arc that this run last took
	uint8_t active_ending; // 0 until the thread has executed this run, then `ending` plus 1

	uint8_t ending;
	uint16_t instructions;
	uint32_t function; // 0 where it is unknown
	uint32_t callee; // the frame that a call to this run counts for; 0 until classified
	uint32_t site;
	uint8_t function_kind;
	uint8_t flags; // the CALL_ flags of a call to this run
	bool starts_function, is_tail_call;
};

static inline bool is_in_plt(const struct run_info *info)
{
	return info->function_kind == FUNCTION_STUB || info->function_kind == FUNCTION_RESOLVER;
}

// These two classify an indirect jump. `cfa` is the one that a call with the same sp would have.
static inline bool is_tail_call_at(const struct shadow_frame *top, uint32_t cfa)
{
	return top->cfa - cfa < 64;
}

static inline bool stays_in_call(const struct shadow_frame *top, uint32_t function, uint32_t cfa)
{
	return function == top->function && (int32_t)(top->cfa - cfa) >= 0;
}

// Counts runs until one needs the slow path, and returns that one, which lies before `end`. It
// ignores --toggle-collect.
const uint32_t *count_fast_path(struct shadow_stack *stack, struct run_info *all,
				const uint32_t *word, const uint32_t *end);
