// Procedure linkage tables: the stubs through which a file calls other files' functions.
#pragma once

#include "arch/arch.h"
#include "image/elf_file.h"

// The PLT section that holds `address`. Its bytes are empty if there is none.
struct code plt_section(const struct elf_file *file, uint64_t address);

struct plt_target {
	const char *name; // borrowed from the file; NULL for a local IFUNC
	uint64_t resolver; // the address of that IFUNC's resolver
};

// What the loader puts in a slot of the GOT. False if no relocation says. For 64-bit files.
bool plt_find_target(const struct elf_file *file, uint64_t got_slot, struct plt_target *ret);
