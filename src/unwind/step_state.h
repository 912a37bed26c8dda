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

static inline bool register_get(const struct registers *registers, uint64_t number, uint64_t *ret)
{
	if (number >= ARCH_MAX_REGISTERS || !(registers->known >> number & 1))
		return false;
	*ret = registers->value[number];
	return true;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= UINT32_C(1) << number;
}

static inline bool step_load(struct unwind_step *step, uint64_t address, uint64_t *ret)
{
	if (stack_load(step->stack, address, ret))
		return true;
	step->missing = address;
	return false;
}
