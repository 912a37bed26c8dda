#include "image/plt.h"

#include "image/symbol_table.h"

struct code plt_section(const struct elf_file *file, uint64_t address)
{
	vector_for_each(section, &file->sections) {
		if (address - section->header.sh_addr < section->bytes.size &&
		    section->header.sh_flags & SHF_EXECINSTR &&
		    (starts_with(section->name, ".plt") || string_equal(section->name, ".iplt")))
			return (struct code){ section->bytes, section->header.sh_addr };
	}
	return (struct code){ 0 };
}

static bool find_relocation(struct span table, uint64_t address, Elf64_Rela *ret)
{
	struct reader r = reader_at(table, 0);
	do
		reader_copy(&r, ret, sizeof(*ret));
	while (!r.overrun && ret->r_offset != address);
	return !r.overrun;
}

bool plt_find_target(const struct elf_file *file, uint64_t got_slot, struct plt_target *ret)
{
	// Backwards, since the short .rela.plt follows the long .rela.dyn.
	for (size_t i = file->sections.count; i--;) {
		const struct elf_section *section = &file->sections.items[i];
		Elf64_Rela relocation;
		if (section->header.sh_type != SHT_RELA ||
		    !(section->header.sh_flags & SHF_ALLOC) ||
		    !find_relocation(section->bytes, got_slot, &relocation))
			continue;
		size_t index = ELF64_R_SYM(relocation.r_info);
		if (!index) {
			*ret = (struct plt_target){ .resolver = relocation.r_addend };
			return true;
		}
		struct symbol_table table =
			symbol_table_of(file, elf_file_section_at(file, section->header.sh_link));
		const char *name =
			elf_string(table.strings, symbol_table_entry(&table, index).st_name);
		*ret = (struct plt_target){ .name = name };
		return name[0];
	}
	return false;
}
