// An ELF file as the tests of this layer see it, by way of libelf and libdw alone.
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"
#include "base/vector.h"

struct function {
	uint64_t start, end;
};

struct binary {
	int fd;
	Elf *elf;
	Dwarf_CFI *cfi;
	const struct arch *arch;
	VECTOR(struct function) functions; // one for each FDE
};

// Skips the test if there is no such file.
void binary_open(const char *path, struct binary *ret);
void binary_close(struct binary *binary);
// Empty if there is no such section.
struct code binary_section(const struct binary *binary, const char *name);
// The address of the instruction after the one at `address`, or UINT64_MAX if that is invalid.
uint64_t binary_next_instruction(const struct binary *binary, struct code code, uint64_t address,
				 bool *ret_is_call, bool *ret_is_padding);
// The layout that the CFI gives. False if there is none, or if the CFA takes an expression. A
// register whose rule is neither an offset nor "same value" is lost.
bool binary_layout(const struct binary *binary, uint64_t pc, struct frame_layout *ret);
