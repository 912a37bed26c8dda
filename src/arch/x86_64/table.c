// The x86-64 table: its registers, the kernel's signal frame, and what a call looks like.
#include <elf.h>
#include <linux/audit.h>

#include "arch/x86_64/transfer.h"
#include "arch/x86_64/x86_64.h"

#define CALLEE_SAVED                                                                     \
	(REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BIT(R12) | REGISTER_BIT(R13) | \
	 REGISTER_BIT(R14) | REGISTER_BIT(R15))

// The handler's return has popped the first word of the kernel's rt_sigframe, which leaves sp at
// the ucontext. Its sigcontext follows uc_flags, uc_link and uc_stack.
#define SIGCONTEXT(index) (40 + 8 * (index))

static const uint8_t syscall_instruction[] = { 0x0f, 0x05 };

// Whether `pc` is at `load`, which a syscall follows, or at that syscall.
static bool is_at_syscall_after(struct code code, uint64_t pc, const uint8_t *load, size_t size)
{
	if (code_matches(code, pc, load, size))
		pc += size;
	return code_matches(code, pc - size, load, size) &&
	       code_matches(code, pc, syscall_instruction, sizeof(syscall_instruction));
}

static bool is_signal_trampoline(struct code code, uint64_t pc)
{
	// 15 is rt_sigreturn.
	static const uint8_t load_rax[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0 };
	static const uint8_t load_eax[] = { 0xb8, 15, 0, 0, 0 };
	return is_at_syscall_after(code, pc, load_rax, sizeof(load_rax)) ||
	       is_at_syscall_after(code, pc, load_eax, sizeof(load_eax));
}

// The length, without prefixes, of the call at `address`; 0 if there is none.
static unsigned call_length(struct code code, uint64_t address)
{
	struct reader r = code_reader(code, address);
	uint8_t opcode = reader_u8(&r);
	if (opcode == 0xe8)
		return 5;
	uint8_t modrm = reader_u8(&r), mod = modrm >> 6, base = modrm & 7;
	if (opcode != 0xff || (modrm >> 3 & 7) != 2)
		return 0;
	if (mod == 3)
		return 2;
	bool has_sib = base == 4;
	if (has_sib)
		base = reader_u8(&r) & 7;
	unsigned displacement = mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0;
	return 2 + has_sib + displacement;
}

static bool follows_call(struct code code, uint64_t pc)
{
	static const uint8_t lengths[] = { 5, 2, 6, 3, 4, 7 }; // commonest first
	if (!code_contains(code, pc - 1))
		return false;
	array_for_each(length, lengths)
		if (call_length(code, pc - *length) == *length)
			return true;
	return false;
}

static bool follows_syscall(struct code code, uint64_t pc)
{
	size_t size = sizeof(syscall_instruction);
	return code_matches(code, pc - size, syscall_instruction, size);
}

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.elf_format = "elf64-x86-64",
	.elf_machine = EM_X86_64,
	.syscall_abi = AUDIT_ARCH_X86_64,
	.syscall_abi_32 = AUDIT_ARCH_I386,
	.syscall_size = sizeof(syscall_instruction),
	.step_flag_bit = TRAP_FLAG_BIT,
	.vsyscall_page = UINT64_C(0xffffffffff600000),
	.state = {
		.count = 27,
		.pc = 16,
		.by_dwarf = {
			[R15] = 0, [R14] = 1, [R13] = 2, [R12] = 3, [RBP] = 4, [RBX] = 5, [R11] = 6,
			[R10] = 7, [R9] = 8, [R8] = 9, [RAX] = 10, [RCX] = 11, [RDX] = 12, [RSI] = 13,
			[RDI] = 14, [RETURN_COLUMN] = 16, [RSP] = 19,
		},
		.syscall_number = 10,
		.syscall_args = { 14, 13, 12, 7, 9, 8 },
		.syscall_result = 10,
		.current_syscall = 15,
		.thread_pointer = 21,
	},

	.register_count = RETURN_COLUMN + 1,
	.sp = RSP,
	.fp = RBP,
	.ra = RETURN_COLUMN,
	.callee_saved = CALLEE_SAVED,
	.address_mask = UINT64_MAX,

	// Bits 9 to 15 are the flags and the segment registers.
	.perf_mask = 0xff01ff,
	.perf_pc = 8,
	.perf_to_dwarf = {
		[0] = RAX + 1, RBX + 1, RCX + 1, RDX + 1, RSI + 1, RDI + 1, RBP + 1, RSP + 1,
		[16] = R8 + 1, R9 + 1, R10 + 1, R11 + 1, R12 + 1, R13 + 1, R14 + 1, R15 + 1,
	},

	.entry_layout = {
		.cfa_register = RSP,
		.cfa_offset = 8,
		.saved = REGISTER_BIT(RETURN_COLUMN),
		.saved_at = { [RETURN_COLUMN] = -8 },
	},
	.frame_pointer_layout = {
		.cfa_register = RBP,
		.cfa_offset = 16,
		.saved = REGISTER_BIT(RBP) | REGISTER_BIT(RETURN_COLUMN),
		.lost = CALLEE_SAVED & ~REGISTER_BIT(RBP),
		.saved_at = { [RBP] = -16, [RETURN_COLUMN] = -8 },
	},

	.signal_pc_at = SIGCONTEXT(16),
	.signal_register_at = {
		[R8] = SIGCONTEXT(0), [R9] = SIGCONTEXT(1), [R10] = SIGCONTEXT(2),
		[R11] = SIGCONTEXT(3), [R12] = SIGCONTEXT(4), [R13] = SIGCONTEXT(5),
		[R14] = SIGCONTEXT(6), [R15] = SIGCONTEXT(7), [RDI] = SIGCONTEXT(8),
		[RSI] = SIGCONTEXT(9), [RBP] = SIGCONTEXT(10), [RBX] = SIGCONTEXT(11),
		[RDX] = SIGCONTEXT(12), [RAX] = SIGCONTEXT(13), [RCX] = SIGCONTEXT(14),
		[RSP] = SIGCONTEXT(15), [RETURN_COLUMN] = SIGCONTEXT(16),
	},
	.is_signal_trampoline = is_signal_trampoline,

	.follows_call = follows_call,
	.follows_syscall = follows_syscall,

	.decode_transfer = x86_64_decode_transfer,
	.disassemble = x86_64_disassemble,
	.translator = &x86_64_translator,

	.decoder = &x86_64_decoder,
	.layout_from_prologue = x86_64_layout_from_prologue,
	.layout_from_epilogue = x86_64_layout_from_epilogue,
	.layout_in_plt = x86_64_layout_in_plt,
	.find_plt_stub = x86_64_find_plt_stub,
};
