// Finds the return address of V8's code, which has no call frame information. A function builds a
// standard frame only on the paths that need one, and a builtin may keep its return address in a
// register while it rearranges arguments.
#pragma once

#include "runtime/v8/cpu.h"

struct v8_return_site {
	enum {
		RETURN_IN_FRAME, // the function has its frame, and the frame pointer locates it
		// In the other cases, the frame pointer is the caller's.
		RETURN_ON_STACK, // at sp + offset
		RETURN_IN_REGISTER,
		// The trace lost it. Without a link register, that is because a loop moves it with
		// the arguments; before and after, it is at sp.
		RETURN_LOST,
	} kind;
	bool is_guess; // no path proved it, so the address that is found there must be checked
	uint8_t reg;
	int64_t offset;
	uint32_t pushed_size; // with a link register: what lies between sp and the caller's sp
};

// For the state just before the instruction at `pc` runs. Returns false if `code` does not show it.
// Its work is bounded.
bool v8_find_return_site(const struct v8_cpu *cpu, struct code code, uint64_t pc,
			 struct v8_return_site *ret);
