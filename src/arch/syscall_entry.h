// Reads a system call from the registers of a thread that is stopped at its entry or exit, for
// kernels without PTRACE_GET_SYSCALL_INFO. Safe in any thread.
#pragma once

#include "arch/arch.h"

struct syscall_registers {
	uint32_t abi; // AUDIT_ARCH_*
	uint64_t pc;
	uint64_t number, args[6]; // valid at an entry
	int64_t result; // valid at an exit
};

// `size` is that of the register set, which is smaller in a 32-bit thread. `instruction` holds the
// bytes of the instruction that made the call, or is empty if they are unknown.
struct syscall_registers arch_syscall_registers(const struct arch *arch,
						const struct thread_state *state, size_t size,
						struct span instruction);
