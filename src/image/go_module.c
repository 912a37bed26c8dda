#include "image/go_module.h"

#define LARGEST_HEADER 256 // the names follow the header

// The section, with its relative relocations applied. Until then those words may be zero, or even
// wrong by their addend.
static uint8_t *relocated_copy(const struct elf_file *file, const struct elf_section *section,
			       size_t size)
{
	uint8_t *bytes = xmemdup(section->bytes.data, size);
	vector_for_each(table, &file->sections) {
		if (table->header.sh_type != SHT_RELA || !(table->header.sh_flags & SHF_ALLOC))
			continue;
		for (struct reader r = reader_at(table->bytes, 0); r.left >= sizeof(Elf64_Rela);) {
			Elf64_Rela entry;
			reader_copy(&r, &entry, sizeof(entry));
			uint64_t offset = entry.r_offset - section->header.sh_addr;
			if (!ELF64_R_SYM(entry.r_info) && offset <= size - sizeof(entry.r_addend))
				memcpy(bytes + offset, &entry.r_addend, sizeof(entry.r_addend));
		}
		break; // any other table is the PLT's
	}
	return bytes;
}

static bool search(const struct elf_file *file, struct span bytes,
		   bool (*accepts)(struct span header), struct go_module *ret)
{
	for (struct reader r = reader_at(bytes, 0); r.left >= sizeof(*ret); reader_u64(&r)) {
		struct reader words = r;
		uint64_t header = reader_u64(&words), names = reader_u64(&words);
		if (names - header - 1 < LARGEST_HEADER &&
		    accepts(elf_file_bytes_from(file, header))) {
			reader_copy(&r, ret, sizeof(*ret));
			return true;
		}
	}
	return false;
}

bool go_module_find(const struct elf_file *file, bool (*accepts)(struct span header),
		    struct go_module *ret)
{
	// It has a section of its own from Go 1.26 on.
	const struct elf_section *section =
		elf_file_section(file, ".go.module") ?: elf_file_section(file, ".noptrdata");
	if (!section || section->bytes.size < sizeof(*ret))
		return false;
	// The linker sorts variables by size, so large ones such as embedded files come later.
	size_t size = MIN(section->bytes.size, MIB(4));
	AUTO_FREE uint8_t *relocated = relocated_copy(file, section, size);
	return search(file, (struct span){ relocated, size }, accepts, ret);
}
