// x86-64 procedure linkage tables. Linkers build them from a handful of instructions, in entries
// that never straddle a 16-byte line, so decoding from the start of a line is always in step:
//
//	header     push GOT+8; jmp *GOT+16           entered with the stub's index pushed
//	lazy stub  jmp *slot; push $index; jmp header
//	eager stub jmp *slot; nop                    8 bytes
//	with IBT   endbr64; jmp *slot; nop           and elsewhere endbr64; push $index; jmp header
#include "arch/x86_64/x86_64.h"

#define LINE_SIZE 16
#define SHORT_STUB_SIZE 8

enum plt_role {
	NEUTRAL,
	PADDING,
	PUSH,
	PUSH_FROM_GOT,
	JUMP,
	JUMP_THROUGH_GOT
};

static const struct plt_form {
	const char *opcode;
	uint8_t opcode_size, size;
	enum plt_role role;
} forms[] = {
#define FORM(opcode, operand_size, role)                                              \
	{                                                                             \
		opcode, sizeof(opcode) - 1, sizeof(opcode) - 1 + (operand_size), role \
	}
	FORM("\xff\x25", 4, JUMP_THROUGH_GOT),
	FORM("\xf2\xff\x25", 4, JUMP_THROUGH_GOT), // with a bnd prefix
	FORM("\xe9", 4, JUMP),
	FORM("\xf2\xe9", 4, JUMP),
	FORM("\x68", 4, PUSH), // push $index
	FORM("\x41\x53", 0, PUSH), // push %r11
	FORM("\xff\x35", 4, PUSH_FROM_GOT),
	FORM("\xf3\x0f\x1e\xfa", 0, NEUTRAL), // endbr64
	FORM("\x41\xbb", 4, NEUTRAL), // mov $index, %r11d
	FORM("\x90", 0, PADDING),
	FORM("\x66\x90", 0, PADDING),
#undef FORM
};

// NULL for an instruction that no known PLT has, such as a retpoline's call.
static const struct plt_form *form_at(struct code plt, uint64_t address)
{
	array_for_each(form, forms)
		if (code_matches(plt, address, form->opcode, form->opcode_size) &&
		    code_contains(plt, address + form->size - 1))
			return form;
	return NULL;
}

static bool has_role(struct code plt, uint64_t address, enum plt_role role)
{
	const struct plt_form *form = form_at(plt, address);
	return form && form->role == role;
}

static uint64_t line_start(struct code plt, uint64_t pc)
{
	return pc - (pc - plt.address) % LINE_SIZE;
}

bool x86_64_layout_in_plt(struct code plt, uint64_t pc, struct frame_layout *ret)
{
	uint64_t address = line_start(plt, pc);
	// The stub for lazy TLS descriptors looks like the header, but is called directly.
	int pushes = address == plt.address && has_role(plt, address, PUSH_FROM_GOT);
	while (address != pc) {
		const struct plt_form *form = form_at(plt, address);
		if (!form || form->size > pc - address)
			return false;
		pushes += form->role == PUSH || form->role == PUSH_FROM_GOT;
		address += form->size;
	}
	if (!form_at(plt, pc) || has_role(plt, pc, PADDING))
		return false;
	*ret = arch_x86_64.entry_layout;
	ret->cfa_offset += 8 * pushes;
	return true;
}

static bool is_short_stub(struct code plt, uint64_t start)
{
	const struct plt_form *jump = form_at(plt, start);
	return jump && jump->role == JUMP_THROUGH_GOT && has_role(plt, start + jump->size, PADDING);
}

bool x86_64_find_plt_stub(struct code plt, uint64_t pc, uint64_t *ret_start, uint64_t *ret_size,
			  uint64_t *ret_got_slot)
{
	if (!code_contains(plt, pc))
		return false;
	uint64_t start = line_start(plt, pc), size = LINE_SIZE;
	if (is_short_stub(plt, start)) {
		size = SHORT_STUB_SIZE;
		start += (pc - start) & SHORT_STUB_SIZE;
	}

	uint64_t address = start;
	while (address - start < size && has_role(plt, address, NEUTRAL))
		address += form_at(plt, address)->size;
	const struct plt_form *jump = form_at(plt, address);
	if (!jump || jump->role != JUMP_THROUGH_GOT || address - start + jump->size > size ||
	    !code_contains(plt, start + size - 1))
		return false;

	struct reader r = code_reader(plt, address + jump->opcode_size);
	*ret_got_slot = address + jump->size + (int32_t)reader_u32(&r);
	*ret_start = start;
	*ret_size = size;
	return true;
}
