// The inputs and results of one step from a frame to its caller. Private to unwind/.
#pragma once

#include "arch/arch.h"
#include "unwind/stack.h"

struct unwind_step {
	const struct arch *arch;
	struct stack_copy *stack;
	const struct registers *callee;
	uint64_t signature_bits; // to clear from a return address, for pointer authentication

	struct registers caller;
	bool interrupted; // caller.pc is where a signal arrived, not a return address
	uint64_t missing; // after a failure: the address that was not in the copy, or 0
};

static inline bool step_load(struct unwind_step *step, uint64_t address, uint64_t *ret)
{
	if (stack_load(step->stack, address, ret))
		return true;
	step->missing = address;
	return false;
}
