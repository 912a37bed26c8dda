// aarch64 procedure linkage tables. An entry's size depends on the linker's options, but each ends
// in a br, and perhaps some padding:
//
//	header  [bti c]; stp x16, x30, [sp, #-16]!; adrp x16; ldr x17; add x16; br x17
//	stub    [bti c]; adrp x16, slot; ldr x17, [x16, slot]; add x16; [autia1716]; br x17
//
// The stub for lazy TLS descriptors pushes a pair as the header does. No entry changes x30.
#include "arch/aarch64/aarch64.h"

#define MAX_ENTRY_SIZE 32
#define BTI_C 0xd503245f

// stp of any two registers to [sp, #-16]!
static bool is_push(uint32_t word)
{
	return (word & 0xffff83e0) == 0xa9bf03e0;
}

static uint64_t skip_padding(struct code plt, uint64_t address)
{
	uint64_t start = address;
	while (address - start < MAX_ENTRY_SIZE && word_at(plt, address) == NOP)
		address += INSTRUCTION_SIZE;
	return address;
}

// Finds the entry that holds `pc`, with the padding after it.
static bool find_entry(struct code plt, uint64_t pc, uint64_t *ret_start, uint64_t *ret_size)
{
	if (!word_at(plt, pc))
		return false;
	uint64_t start = pc;
	while (pc - start < MAX_ENTRY_SIZE && word_at(plt, start) == NOP)
		start -= INSTRUCTION_SIZE;
	while (start != plt.address && !is_indirect_jump(word_at(plt, start - INSTRUCTION_SIZE))) {
		start -= INSTRUCTION_SIZE;
		if (pc - start > 2 * (uint64_t)MAX_ENTRY_SIZE)
			return false;
	}
	start = skip_padding(plt, start);

	for (uint64_t last = start; last - start < MAX_ENTRY_SIZE; last += INSTRUCTION_SIZE) {
		if (is_indirect_jump(word_at(plt, last))) {
			*ret_start = start;
			*ret_size = skip_padding(plt, last + INSTRUCTION_SIZE) - start;
			return pc - start < *ret_size;
		}
	}
	return false;
}

bool aarch64_layout_in_plt(struct code plt, uint64_t pc, struct frame_layout *ret)
{
	uint64_t start, size;
	if (!find_entry(plt, pc, &start, &size))
		return false;
	*ret = (struct frame_layout){ .cfa_register = SP };
	for (uint64_t address = start; address != pc; address += INSTRUCTION_SIZE)
		if (is_push(word_at(plt, address)))
			ret->cfa_offset += 16;
	return true;
}

bool aarch64_find_plt_stub(struct code plt, uint64_t pc, uint64_t *ret_start, uint64_t *ret_size,
			   uint64_t *ret_got_slot)
{
	uint64_t start, size;
	if (!find_entry(plt, pc - pc % INSTRUCTION_SIZE, &start, &size))
		return false;
	uint64_t address = word_at(plt, start) == BTI_C ? start + INSTRUCTION_SIZE : start;
	uint32_t adrp = word_at(plt, address), ldr = word_at(plt, address + INSTRUCTION_SIZE);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return false;

	int64_t pages = signed_field(adrp, 5, 19) * 4 + field(adrp, 29, 2);
	*ret_got_slot = address - address % 4096 + pages * 4096 + (uint64_t)field(ldr, 10, 12) * 8;
	*ret_start = start;
	*ret_size = size;
	return true;
}
