#include "runtime/hotspot/cpus.h"

#define STACK_ALIGNMENT 16
#define A64_SIZE UINT64_C(4)
#define A64_ZERO 31 // as a source, in most instructions

static bool x86_is_return_entry(struct code code, uint64_t pc, bool is_return UNUSED)
{
	static const uint8_t instructions[][4] = {
		{ 0x48, 0x8b, 0x65, 0xf0 }, // mov rsp, [rbp - 16]
		{ 0x48, 0x8b, 0x4d, 0xf0 }, // mov rcx, [rbp - 16], which from version 22 precedes:
		{ 0x48, 0x8d, 0x64, 0xcd }, // lea rsp, [rbp + rcx * 8]
	};
	array_for_each(instruction, instructions) {
		if (code_matches(code, pc, *instruction, sizeof(*instruction)))
			return true;
	}
	return false;
}

static uint8_t x86_jump_register(struct code code, uint64_t pc)
{
	static const uint8_t dwarf_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	bool is_extended = code_matches(code, pc, "\x41", 1);
	struct reader r = code_reader(code, pc + is_extended);
	uint16_t opcode = reader_u16(&r);
	uint8_t low_bits = opcode >> 8 & 7;
	if ((opcode & 0xf8ff) != 0xe0ff)
		return NO_REGISTER;
	return is_extended ? 8 + low_bits : dwarf_numbers[low_bits];
}

static bool x86_execute(struct code code, struct registers *registers)
{
	static const uint8_t align_sp[] = { 0x48, 0x83, 0xe4, 0xf0 }; // and rsp, -16
	if (!code_matches(code, registers->pc, align_sp, sizeof(align_sp)))
		return false;
	registers->value[arch_x86_64.sp] &= -STACK_ALIGNMENT;
	return true;
}

static uint32_t a64_at(struct code code, uint64_t pc)
{
	struct reader r = code_reader(code, pc);
	return reader_u32(&r);
}

static bool a64_is_return_entry(struct code code, uint64_t pc, bool is_return)
{
	uint32_t word = a64_at(code, pc);
	// ldur x20, [fp, -16], or from version 22 the same into x8
	if (word == 0xf85f03b4 || word == 0xf85f03a8)
		return true;
	const uint32_t clear_last_sp = 0xf81f03bf; // stur xzr, [fp, -16]
	return !is_return &&
	       (word == clear_last_sp || a64_at(code, pc + A64_SIZE) == clear_last_sp);
}

static uint8_t a64_jump_register(struct code code, uint64_t pc)
{
	return a64_at(code, pc) >> 5 & 31;
}

// The operand of a 64-bit `and` or `orr`: a run of ones, rotated.
static uint64_t a64_bit_mask(uint32_t word)
{
	uint64_t ones = UINT64_MAX >> (63 - (word >> 10 & 63));
	unsigned rotation = word >> 16 & 63;
	return ones >> rotation | ones << (-rotation & 63);
}

static bool a64_execute(struct code code, struct registers *registers)
{
	uint32_t word = a64_at(code, registers->pc);
	unsigned rd = word & 31, rn = word >> 5 & 31, rm = word >> 16 & 31;
	uint64_t value, step = word >> 30 ? 64 : 32;
	// pacia and autia on lr. Signatures are removed wherever an address is used.
	if ((word & 0xffffec1f) == 0xdac1001e)
		return true;
	if ((word & 0xffc00000) == 0x92400000 && rn != A64_ZERO &&
	    register_get(registers, rn, &value)) { // and, which aligns sp
		register_set(registers, rd, value & a64_bit_mask(word));
	} else if ((word & 0xffc00000) == 0xb2400000 && rn == A64_ZERO) { // orr, for a constant
		register_set(registers, rd, a64_bit_mask(word));
	} else if ((word & 0xffe00000) == 0x92800000 && rd != A64_ZERO) { // movn
		register_set(registers, rd, ~(uint64_t)(word >> 5 & 0xffff));
	} else if ((word & 0xbfa0f000) == 0x0c802000 &&
		   (rm == A64_ZERO || register_get(registers, rm, &step))) {
		registers->value[rn] += step; // ld1 or st1 of four vectors, post-indexed
	} else {
		return false;
	}
	return true;
}

static uint32_t a64_pushed_for_call(struct code code, uint64_t pc)
{
	// C2 pushes the return address for the JVM to find, and the assembler saves two registers.
	bool has_pushed =
		a64_at(code, pc - 2 * A64_SIZE) == 0xa9bf27ff || // stp xzr, x9, [sp, -16]!
		a64_at(code, pc) == 0xa8c133e8; // ldp x8, x12, [sp], 16
	return has_pushed ? 2 * WORD_SIZE : 0;
}

static bool a64_is_filling_frame(struct code code, uint64_t pc)
{
	const uint32_t set_fp = 0x910143fd; // add fp, sp, 80
	for (uint64_t at = pc - A64_SIZE; pc - at <= JVM_CPU_REACH; at -= A64_SIZE) {
		uint32_t word = a64_at(code, at);
		if (word == set_fp)
			return true;
		if ((word & 0xffff83ff) == 0xa90403ff) // stp xzr, sender_sp, [sp, 64]
			break;
	}
	return false;
}

#define AARCH64                                                                     \
	.arch = &arch_aarch64, .bcp = 22, .throwing_pc = 3, .fixed_words = 10,      \
	.pool_cache_slot = 7, .bcp_slot = 9, .quiet_steps = 56,                     \
	.is_return_entry = a64_is_return_entry, .jump_register = a64_jump_register, \
	.execute = a64_execute, .pushed_for_call = a64_pushed_for_call,             \
	.is_filling_frame = a64_is_filling_frame

// For each CPU, the newest comes first.
static const struct jvm_cpu cpus[] = {
	{
		.arch = &arch_x86_64,
		.bcp = 13,
		.sender_sp = 13,
		.throwing_pc = 1, // rdx
		.fixed_words = 9,
		.pool_cache_slot = 6,
		.bcp_slot = 8,
		.quiet_steps = 40,
		.is_return_entry = x86_is_return_entry,
		.jump_register = x86_jump_register,
		.execute = x86_execute,
	},
	{ AARCH64, .first_version = 20, .sender_sp = 19 },
	{ AARCH64, .sender_sp = 13 },
};

const struct jvm_cpu *jvm_cpu_of(const struct arch *arch, unsigned version)
{
	array_for_each(cpu, cpus) {
		if (cpu->arch == arch && version >= cpu->first_version)
			return cpu;
	}
	return NULL;
}
