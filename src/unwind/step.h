// One step outwards: from a frame's registers to its caller's. Private to this layer.
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"
#include "unwind/stack.h"

struct step {
	const struct arch *arch;
	struct stack_copy *stack;
	const struct registers *callee;
	uint64_t signature_bits; // of a return address

	struct registers caller;
	bool interrupted; // caller.pc is where a signal struck, not a return address
	uint64_t missing; // after a failure: the address that was not in the copy, or 0
};

// Each fills in `caller`, or returns false. Only the return address is essential: any other
// register that cannot be recovered is just left unknown.
bool step_by_layout(struct step *step, const struct frame_layout *layout);
bool step_by_cfi(struct step *step, Dwarf_Frame *row);
bool step_by_frame_pointer(struct step *step);
bool step_out_of_signal(struct step *step);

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

static inline bool step_load(struct step *step, uint64_t address, uint64_t *ret)
{
	if (stack_load(step->stack, address, ret))
		return true;
	step->missing = address;
	return false;
}
