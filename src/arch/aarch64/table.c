// The aarch64 table: its registers, the kernel's signal frame, and what a call looks like.
#include <elf.h>
#include <linux/audit.h>

#include "arch/aarch64/aarch64.h"

#define CALLEE_SAVED (REGISTER_BIT(FP + 1) - REGISTER_BIT(19))

#define EIGHT_FROM(f, n) \
	f(n), f((n) + 1), f((n) + 2), f((n) + 3), f((n) + 4), f((n) + 5), f((n) + 6), f((n) + 7)
#define EACH_REGISTER(f) EIGHT_FROM(f, 0), EIGHT_FROM(f, 8), EIGHT_FROM(f, 16), EIGHT_FROM(f, 24)
#define PLUS_ONE(n) ((n) + 1)

// sp is at the kernel's rt_sigframe: a siginfo, then a ucontext whose sigcontext starts at 176
// with the fault address, followed by x0 to x30, sp and pc.
#define SIGCONTEXT(index) (128 + 176 + 8 + 8 * (index))

static bool is_signal_trampoline(struct code code, uint64_t pc)
{
	const uint32_t load_number = 0xd2801168; // mov x8, #139, which is rt_sigreturn
	if (word_at(code, pc) == load_number)
		pc += INSTRUCTION_SIZE;
	return word_at(code, pc - INSTRUCTION_SIZE) == load_number && is_syscall(word_at(code, pc));
}

static bool follows_call(struct code code, uint64_t pc)
{
	return is_call(word_at(code, pc - INSTRUCTION_SIZE));
}

static bool follows_syscall(struct code code, uint64_t pc)
{
	return is_syscall(word_at(code, pc - INSTRUCTION_SIZE));
}

const struct arch arch_aarch64 = {
	.name = "aarch64",
	.elf_format = "elf64-littleaarch64",
	.elf_machine = EM_AARCH64,
	.syscall_abi = AUDIT_ARCH_AARCH64,
	.syscall_abi_32 = AUDIT_ARCH_ARM,
	.syscall_size = 4,
	.state = {
		.count = 34,
		.pc = 32,
		.by_dwarf = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
			      16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
		.syscall_number = 8,
		.syscall_args = { 0, 1, 2, 3, 4, 5 },
		.syscall_result = 0,
		.current_syscall = -1,
		.thread_pointer = -1,
	},

	.register_count = SP + 1,
	.sp = SP,
	.fp = FP,
	.ra = LR,
	.callee_saved = CALLEE_SAVED,
	// Linux is built for addresses of 36, 39, 42, 47, 48 or 52 bits.
	.address_mask = (UINT64_C(1) << 52) - 1,
	.least_address_mask = (UINT64_C(1) << 36) - 1,

	.perf_mask = (UINT64_C(1) << 33) - 1,
	.perf_pc = 32,
	.perf_to_dwarf = { EACH_REGISTER(PLUS_ONE) },

	.frame_record_floats = true,
	.entry_layout = { .cfa_register = SP },
	.frame_pointer_layout = {
		.cfa_register = FP,
		.cfa_offset = 16,
		.saved = REGISTER_BIT(FP) | REGISTER_BIT(LR),
		.lost = CALLEE_SAVED & ~REGISTER_BIT(FP),
		.saved_at = { [FP] = -16, [LR] = -8 },
	},

	.signal_pc_at = SIGCONTEXT(32),
	.signal_register_at = { EACH_REGISTER(SIGCONTEXT) },
	.is_signal_trampoline = is_signal_trampoline,

	.follows_call = follows_call,
	.follows_syscall = follows_syscall,

	.decode_transfer = aarch64_decode_transfer,
	.disassemble = aarch64_disassemble,
	.decode_exclusive = aarch64_decode_exclusive,

	.decoder = &aarch64_decoder,
	.layout_from_prologue = aarch64_layout_from_prologue,
	.layout_from_epilogue = aarch64_layout_from_epilogue,
	.layout_in_plt = aarch64_layout_in_plt,
	.find_plt_stub = aarch64_find_plt_stub,
};
