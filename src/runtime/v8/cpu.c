#include "runtime/v8/cpu.h"

#include "arch/instruction.h"

// Exits are far away, so the jump is 0f 8x and a distance of four bytes.
static bool decode_x86_64_check(struct span code, size_t offset, struct transfer *ret)
{
	struct reader r = reader_at(code, offset);
	if ((reader_u16(&r) & 0xf0ff) != 0x800f)
		return false;
	*ret = (struct transfer){ .length = 6, .target = offset + 6 + (int32_t)reader_u32(&r) };
	return !r.overrun;
}

const struct v8_cpu v8_x86_64 = {
	.arch = &arch_x86_64,
	.closure_register = 5,
	.bytecode_register = 12,
	.bytecode_offset_register = 9,
	.code_header_size = 128,
	// mov rcx, [r15 + r10 * 8]; call rcx
	.dispatches = { { 6, { 0x4b, 0x8b, 0x0c, 0xd7, 0xff, 0xd1 } } },
	.decode_check = decode_x86_64_check,
};

static bool decode_aarch64_check(struct span code, size_t offset, struct transfer *ret)
{
	return offset % 4 == 0 &&
	       arch_aarch64.decode_transfer((struct code){ code }, offset, ret) &&
	       ret->kind == TRANSFER_CONDITIONAL;
}

#define BYTES_OF(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24
#define LOAD_HANDLER BYTES_OF(0xf8616aa2) // ldr x2, [x21, x1]
#define BLR_X2 BYTES_OF(0xd63f0040)
#define MOV_X17_X2 BYTES_OF(0xaa0203f1)
#define BLR_X17 BYTES_OF(0xd63f0220)
#define BR_X17 BYTES_OF(0xd61f0220)

const struct v8_cpu v8_aarch64 = {
	.arch = &arch_aarch64,
	.closure_register = 1,
	.bytecode_register = 20,
	.bytecode_offset_register = 19,
	.code_header_size = 96,
	.entry_saved_size = 144, // x19 to x28, and d8 to d15
	.regexp_saved_size = 80, // x19 to x28
	// The last two resume a function. Older releases set the link register by hand for that.
	.dispatches = { { 8, { LOAD_HANDLER, BLR_X2 } },
			{ 12, { LOAD_HANDLER, MOV_X17_X2, BLR_X17 } },
			{ 12, { LOAD_HANDLER, MOV_X17_X2, BR_X17 } } },
	.tail_call = { 4, { BR_X17 } },
	.late_push = { 4, { BYTES_OF(0xa9016fe1) } }, // stp x1, x27, [sp, #16]
	.decode_check = decode_aarch64_check,
};

bool v8_pattern_is_at(const struct v8_pattern *pattern, struct code code, uint64_t address)
{
	struct reader r = code_reader(code, address);
	struct span found = reader_span(&r, pattern->size);
	return found.size && memcmp(found.data, pattern->bytes, found.size) == 0;
}
