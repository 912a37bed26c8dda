// One system call, with all that is needed to print it. It means the same on any machine.
#pragma once

#include "base/reader.h"
#include "syscall/model/plan.h"

struct syscall_call {
	uint32_t abi; // AUDIT_ARCH_*, which tells a 32-bit call from a 64-bit one
	uint32_t number;
	uint64_t args[SYSCALL_ARGS];
	bool returned;
	int64_t result; // a negative errno for a failure, the kernel's ERESTART* included
	struct span copies; // borrowed; see struct syscall_copy
};

static inline bool syscall_failed(int64_t result)
{
	return result < 0 && result >= -4095;
}
