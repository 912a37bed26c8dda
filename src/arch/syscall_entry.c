#include "arch/syscall_entry.h"

#include <linux/audit.h>

// Where a 32-bit call is, counted in registers.
struct compat_layout {
	uint8_t pc, number, args[6], result;
};

static const struct compat_layout i386_thread = { 12, 11, { 0, 1, 2, 3, 4, 5 }, 6 };
static const struct compat_layout arm_thread = { 15, 7, { 0, 1, 2, 3, 4, 5 }, 0 };
// A 64-bit thread makes an i386 call with `int $0x80`.
static const struct compat_layout int80 = { 16, 15, { 5, 11, 12, 13, 14, 4 }, 10 };

static uint32_t low_half(const struct thread_state *state, size_t width, size_t index)
{
	uint32_t value;
	memcpy(&value, (const char *)state->words + index * width, sizeof(value));
	return value;
}

static struct syscall_registers compat_call(const struct arch *arch,
					    const struct thread_state *state,
					    const struct compat_layout *layout, size_t width)
{
	struct syscall_registers call = {
		.abi = arch->syscall_abi_32,
		.pc = width == sizeof(uint64_t) ? state->words[layout->pc] :
						  low_half(state, width, layout->pc),
		.number = low_half(state, width, layout->number),
		.result = (int32_t)low_half(state, width, layout->result),
	};
	for (size_t i = 0; i < ARRAY_LEN(call.args); i++)
		call.args[i] = low_half(state, width, layout->args[i]);
	return call;
}

struct syscall_registers arch_syscall_registers(const struct arch *arch,
						const struct thread_state *state, size_t size,
						struct span instruction)
{
	const struct state_layout *layout = &arch->state;
	bool is_x86 = arch->syscall_abi_32 == AUDIT_ARCH_I386;
	if (size != layout->count * sizeof(uint64_t))
		return compat_call(arch, state, is_x86 ? &i386_thread : &arm_thread,
				   sizeof(uint32_t));
	if (is_x86 && instruction.size == 2 && memcmp(instruction.data, "\xcd\x80", 2) == 0)
		return compat_call(arch, state, &int80, sizeof(uint64_t));

	struct syscall_registers call = {
		.abi = arch->syscall_abi,
		.pc = state->words[layout->pc],
		.number = state->words[layout->current_syscall >= 0 ? layout->current_syscall :
								      layout->syscall_number],
		.result = (int64_t)state->words[layout->syscall_result],
	};
	for (size_t i = 0; i < ARRAY_LEN(call.args); i++)
		call.args[i] = state->words[layout->syscall_args[i]];
	return call;
}
