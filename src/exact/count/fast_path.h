// The loop that counts nearly all runs: those that end plainly, or in a call, a return or a jump
// that leaves the stack in order. It does for them what call_stack.h would. Private to the counting
// of calls.
#pragma once

#include "exact/count/shadow_stack.h"
#include "exact/run_function.h"

// What has to be done at the end of a run, once the next one shows where it led.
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
	// Those of the thread that owns the table.
	uint64_t count;
	uint32_t arc; // that it last took
	uint8_t active_ending; // 0 until it has run it, and then `ending` plus 1

	uint8_t ending;
	uint16_t instructions;
	uint32_t function; // 0 where it is unknown
	uint32_t callee; // what a call to it counts for; 0 until it is classified
	uint32_t site;
	uint8_t function_kind;
	uint8_t flags; // of a call to it
	bool starts_function, is_tail_call;
};

static inline bool is_in_plt(const struct run_info *info)
{
	return info->function_kind == FUNCTION_STUB || info->function_kind == FUNCTION_RESOLVER;
}

// These judge an indirect jump, by where a call that left the same sp would end.
static inline bool is_tail_call_at(const struct shadow_frame *top, uint32_t cfa)
{
	return top->cfa - cfa < 64;
}

static inline bool stays_in_call(const struct shadow_frame *top, uint32_t function, uint32_t cfa)
{
	return function == top->function && (int32_t)(top->cfa - cfa) >= 0;
}

// Returns the first run that it has left for the caller, which lies before `end`. All instructions
// count.
const uint32_t *count_fast_path(struct shadow_stack *stack, struct run_info *all,
				const uint32_t *word, const uint32_t *end);
