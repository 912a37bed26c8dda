// Finds aarch64's branches by their fixed bits, so that no instruction is too new to step over.
#include "arch/aarch64/aarch64.h"

static const struct branch_form {
	uint32_t mask, bits;
	uint8_t kind;
	uint8_t offset_at, offset_width; // in the instruction; a width of 0 makes it indirect
} forms[] = {
	{ 0xfc000000, 0x14000000, TRANSFER_JUMP, 0, 26 }, // b
	{ 0xfc000000, 0x94000000, TRANSFER_CALL, 0, 26 }, // bl
	{ 0xff000000, 0x54000000, TRANSFER_CONDITIONAL, 5, 19 }, // b.cond, bc.cond
	{ 0x7e000000, 0x34000000, TRANSFER_CONDITIONAL, 5, 19 }, // cbz, cbnz
	{ 0x7e000000, 0x36000000, TRANSFER_CONDITIONAL, 5, 14 }, // tbz, tbnz
	{ 0x7e000000, 0x74000000, TRANSFER_CONDITIONAL, 5, 9 }, // compare and branch
	// These three cover the forms that authenticate their target.
	{ 0xfeff0000, 0xd61f0000, TRANSFER_JUMP }, // br
	{ 0xfeff0000, 0xd63f0000, TRANSFER_CALL }, // blr
	{ 0xffff0000, 0xd65f0000, TRANSFER_RETURN },
};

bool aarch64_decode_transfer(struct code code, uint64_t pc, struct transfer *ret)
{
	struct reader r = code_reader(code, pc);
	uint32_t word = reader_u32(&r);
	*ret = (struct transfer){ .length = 4,
				  .kind = is_syscall(word) ? TRANSFER_SYSCALL : TRANSFER_PLAIN };
	array_for_each(form, forms) {
		if ((word & form->mask) != form->bits)
			continue;
		ret->kind = form->kind;
		ret->is_indirect = !form->offset_width;
		if (ret->is_indirect)
			break;
		int64_t words = signed_field(word, form->offset_at, form->offset_width);
		ret->target = pc + 4 * words;
		if (ret->kind == TRANSFER_CONDITIONAL && words == 1)
			ret->kind = TRANSFER_PLAIN;
	}
	return !r.overrun;
}

static int8_t register_or_zero(uint32_t word, unsigned at)
{
	return (int8_t)(field(word, at, 5) == 31 ? -1 : (int)field(word, at, 5));
}

// ldxr, stxr, ldxp and stxp, in each size and ordering.
bool aarch64_decode_exclusive(struct code code, uint64_t pc, struct exclusive *ret)
{
	struct reader r = code_reader(code, pc);
	uint32_t word = reader_u32(&r);
	bool is_pair = word >> 21 & 1;
	// What would be a pair of bytes or halfwords is casp.
	if ((word & 0x3f800000) != 0x08000000 || (is_pair && !(word >> 31)))
		return false;
	*ret = (struct exclusive){
		.is_store = !(word >> 22 & 1),
		.size = 1 << (word >> 30),
		.count = 1 + is_pair,
		.address = (int8_t)field(word, 5, 5),
		.data = { register_or_zero(word, 0), register_or_zero(word, 10) },
		.failed = register_or_zero(word, 16),
	};
	return true;
}
