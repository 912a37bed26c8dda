// The compressed parts of ELF files. Safe in any thread.
#pragma once

#include "image/elf_file.h"

struct unpacked {
	struct span bytes; // empty if the section is absent or broken
	void *memory; // for the caller to free; NULL if `bytes` are borrowed from the file
};

// A section's contents, whether stored plain, with zlib or with zstd.
struct unpacked unpack_section(const struct elf_file *file, const char *name);
// Whether the sections' unpacked sizes exceed the file's memory budget, so that none is unpacked.
bool unpack_is_refused(const struct elf_file *file);

// MiniDebugInfo: an ELF file of symbols, kept as xz in .gnu_debugdata. NULL if there is none.
struct elf_file *unpack_mini_debug_info(const struct elf_file *file);
