// What the files of the x86-64 table share. Private to this folder.
#pragma once

#include "arch/code.h"

#define TRAP_FLAG_BIT 8 // of rflags

// DWARF register numbers, from the System V psABI.
enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RETURN_COLUMN
};

const char *x86_64_disassemble(struct code code, uint64_t pc, enum syntax syntax,
			       struct disassembly *ret);
extern const struct frame_decoder x86_64_decoder;
bool x86_64_layout_from_prologue(struct code code, uint64_t entry, uint64_t pc,
				 struct frame_layout *ret);
bool x86_64_layout_from_epilogue(struct code code, uint64_t pc, struct frame_layout *ret);
bool x86_64_layout_in_plt(struct code plt, uint64_t pc, struct frame_layout *ret);
bool x86_64_find_plt_stub(struct code plt, uint64_t pc, uint64_t *ret_start, uint64_t *ret_size,
			  uint64_t *ret_got_slot);
