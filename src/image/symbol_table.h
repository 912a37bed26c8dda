// One ELF symbol table, as it lies in its file, which it borrows. A zeroed table is empty.
#pragma once

#include "image/elf_file.h"

struct symbol_table {
	const struct elf_file *file;
	size_t count;
	struct span entries, strings, versions;
};

// Both accept NULL.
struct symbol_table symbol_table_of(const struct elf_file *file, const struct elf_section *section);
// .dynsym, which is found through PT_DYNAMIC if there are no section headers.
struct symbol_table symbol_table_dynamic(const struct elf_file *file);

// All zero if `index` is out of range.
GElf_Sym symbol_table_entry(const struct symbol_table *table, size_t index);
// Visits the defined symbols whose names have this prefix.
void symbol_table_each(const struct symbol_table *table, const char *prefix,
		       image_symbol_visitor *visit, void *context);
// Finds a defined symbol through the file's hash table, which takes under a microsecond.
bool symbol_table_find_export(const struct elf_file *file, const char *name, GElf_Sym *ret);
// Whether the symbol is an old version, which new programs cannot link to.
bool symbol_table_is_obsolete(const struct symbol_table *table, size_t index);
