// Finds the return address of V8's code, which has no call frame information. A function builds a
// standard frame only on the paths that need one, and a builtin may keep its return address in a
// register while it rearranges arguments.
#pragma once

#include "arch/arch.h"

struct v8_return_site {
	enum {
		RETURN_IN_FRAME, // the function has its frame, and the frame pointer locates it
		// In the other cases, the frame pointer is the caller's.
		RETURN_ON_STACK, // at sp + offset
		RETURN_IN_REGISTER,
		RETURN_SHIFTING, // a loop moves it with the arguments; before and after, it is at
				 // sp
	} kind;
	bool is_guess; // the caller must check that address, and may well find none there
	uint8_t reg;
	int64_t offset;
};

// For the state just before the instruction at `pc` runs. Returns false if `code` does not show it.
// Its work is bounded.
bool v8_find_return_site(const struct arch *arch, struct code code, uint64_t pc,
			 struct v8_return_site *ret);
