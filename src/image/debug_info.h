// Source lines and inlined functions, from a file's DWARF. A compilation unit is indexed when an
// address first falls in it, and a function's inlined calls likewise. Use it from one thread.
#pragma once

#include "image/elf_file.h"
#include "image/location.h"

struct debug_info;

// Borrows both files. `supplement` is the one that dwz made, or NULL. NULL without usable DWARF.
struct debug_info *debug_info_create(const struct elf_file *file,
				     const struct elf_file *supplement);
void debug_info_destroy(struct debug_info *info);

// Adds what DWARF knows to a location of depth 1. If that has no name yet, it may get one, with a
// range. The strings are copies, which last as long as `info`.
void debug_info_describe(struct debug_info *info, uint64_t address, struct location *location);
