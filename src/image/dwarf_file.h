// A libdw handle on just the sections that names and lines need. Use it from one thread.
#pragma once

#include <elfutils/libdw.h>

#include "image/elf_view.h"

struct dwarf_file {
	Dwarf *dwarf;
	struct elf_view view;
	void *unpacked[ELF_VIEW_MAX_PARTS];
};

// Borrows `elf`. False if it has no usable DWARF. Either way, and when zeroed, deinit is safe.
bool dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf);
void dwarf_file_deinit(struct dwarf_file *file);
