#include "unwind/cfi.h"

#include <dwarf.h>

Dwarf_Frame *cfi_row_at(struct image *image, uint64_t address)
{
	static const enum image_cfi sections[] = { IMAGE_EH_FRAME, IMAGE_DEBUG_FRAME };
	array_for_each(section, sections) {
		Dwarf_CFI *cfi = image_cfi(image, *section);
		Dwarf_Frame *row;
		if (cfi && dwarf_cfi_addrframe(cfi, address, &row) == 0)
			return row;
	}
	return NULL;
}

enum register_rule {
	UNCHANGED,
	UNDEFINED,
	AT_CFA_OFFSET,
	IS_CFA,
	OTHER,
};

static enum register_rule register_rule(Dwarf_Frame *row, int number, int32_t *ret_offset)
{
	Dwarf_Op scratch[3], *ops;
	size_t count;
	if (dwarf_frame_register(row, number, scratch, &ops, &count) != 0)
		return OTHER;
	if (!count)
		return ops ? UNDEFINED : UNCHANGED;
	if (ops[0].atom != DW_OP_call_frame_cfa || count > 2)
		return OTHER;
	if (count == 2 && ops[1].atom != DW_OP_plus_uconst)
		return ops[1].atom == DW_OP_stack_value ? IS_CFA : OTHER;
	int64_t offset = count == 2 ? (int64_t)ops[1].number : 0;
	*ret_offset = (int32_t)offset;
	return *ret_offset == offset ? AT_CFA_OFFSET : OTHER;
}

bool cfi_row_is_outermost(Dwarf_Frame *row)
{
	int32_t offset;
	return register_rule(row, dwarf_frame_info(row, NULL, NULL, NULL), &offset) == UNDEFINED;
}

static bool read_cfa(Dwarf_Frame *row, struct frame_layout *layout)
{
	Dwarf_Op *ops;
	size_t count;
	if (dwarf_frame_cfa(row, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
	    ops->number >= ARCH_MAX_REGISTERS)
		return false;
	layout->cfa_register = ops->number;
	layout->cfa_offset = (int32_t)ops->number2;
	return layout->cfa_offset == (int64_t)ops->number2;
}

bool cfi_row_to_layout(Dwarf_Frame *row, const struct arch *arch, struct frame_layout *ret)
{
	bool is_signal;
	int32_t offset;
	*ret = (struct frame_layout){ 0 };
	if (dwarf_frame_info(row, NULL, NULL, &is_signal) != arch->ra || is_signal ||
	    !read_cfa(row, ret))
		return false;
	enum register_rule rule = register_rule(row, arch->sp, &offset);
	if (rule == AT_CFA_OFFSET || rule == OTHER)
		return false;
	for_each_register(number, arch->callee_saved | UINT32_C(1) << arch->ra) {
		// libdw reports "undefined" also for "not mentioned", which means unchanged.
		rule = register_rule(row, (int)number, &offset);
		if (rule == IS_CFA || rule == OTHER)
			return false;
		if (rule == AT_CFA_OFFSET) {
			ret->saved |= UINT32_C(1) << number;
			ret->saved_at[number] = offset;
		}
	}
	return true;
}
