// One little-endian ELF file, 32-bit or 64-bit. Its headers are read once and never change, so any
// thread may use it. Every span that it hands out lies within the file, and lasts as long as it.
#pragma once

#include <gelf.h>

#include "base/build_id.h"
#include "base/vector.h"
#include "image/file_bytes.h"
#include "image/types.h"

struct elf_section {
	GElf_Shdr header;
	char name[24]; // empty if it does not fit; no name that sonde needs is that long
	struct span bytes; // as stored; empty if they are not in the file
};

struct elf_file {
	struct file_bytes *storage;
	struct span bytes;
	GElf_Ehdr header;
	VECTOR(GElf_Phdr) segments;
	VECTOR(struct elf_section) sections;
	struct build_id build_id;
	uint64_t load_bias; // in a copy from a process: what the loader added to its pointers
};

// These return NULL, with errno set, on failure: ENOEXEC for a file that is not ELF.
// Borrows `fd` for the call.
struct elf_file *elf_file_open(int fd);
// Takes `memory`, which came from malloc(), even on failure.
struct elf_file *elf_file_adopt(void *memory, size_t size);

// Rebuilds a 64-bit file from what a process has loaded of it, without sections or variables. NULL
// if there is no such file at `header_address`, or it is too large.
struct elf_file *elf_file_from_process(image_memory_reader *read, void *context,
				       uint64_t header_address);

void elf_file_destroy(struct elf_file *file);
DEFINE_CLEANUP(elf_file)

static inline bool elf_file_is_64(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool elf_file_sections_damaged(const struct elf_file *file);

// Lookups accept a NULL file, and return NULL or an empty span if there is no such thing.

bool elf_file_changed(const struct elf_file *file);
bool elf_file_is_mapped(const struct elf_file *file);
// These two find only a section that has bytes. ".debug_x" also finds ".zdebug_x".
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
const struct elf_section *elf_file_section_at(const struct elf_file *file, size_t index);
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
// The loadable segment with all of `flags` whose bytes in the file cover `address`.
const GElf_Phdr *elf_file_segment_holding(const struct elf_file *file, uint64_t address,
					  uint32_t flags);
// The bytes from `address` to the end of its segment.
struct span elf_file_bytes_from(const struct elf_file *file, uint64_t address);

// The string at `offset` in a string table; "" if there is none.
static inline const char *elf_string(struct span table, uint64_t offset)
{
	struct reader r = reader_at(table, offset);
	return r.pos ? reader_string(&r) : "";
}

// The build id among ELF notes, which has at most BUILD_ID_MAX bytes; empty if there is none.
struct span elf_build_id_among(struct span notes, uint64_t alignment);
