// An Elf handle for libdw that shows it only chosen sections, without copying them.
//
// Given a real file, libdw inflates every debug section at once, and opens other files unasked.
// A view also gives each thread a handle of its own, as libelf requires. A zeroed view is empty.
#pragma once

#include "image/elf_file.h"

#define ELF_VIEW_MAX_PARTS 12

struct elf_view_part {
	const char *name;
	struct span bytes; // borrowed for the life of the view; an empty part is left out
	uint64_t address;
};

struct elf_view {
	Elf *elf; // NULL if libelf refused
	void *headers;
};

// The view has the e_machine of `file`.
struct elf_view elf_view_create(const struct elf_file *file, const struct elf_view_part *parts,
				size_t count);
void elf_view_free(struct elf_view *view);
