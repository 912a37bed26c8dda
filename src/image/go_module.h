// Finds Go's module data: the variable in which the linker tells the runtime where its tables are.
// No symbol is needed, and the tables need no sections of their own. Private to go_table.c.
#pragma once

#include "image/elf_file.h"

// The first words of the variable, as they are when the file is loaded at its own addresses.
struct go_module {
	uint64_t words[48];
};

// The words that all supported versions have in the same place.
enum go_module_word {
	GO_MODULE_HEADER, // of the function table
	GO_MODULE_NAMES,
	GO_MODULE_MAX_PC = 21,
	GO_MODULE_TEXT,
};

// False if there is none whose table has a header that `accepts`.
bool go_module_find(const struct elf_file *file, bool (*accepts)(struct span header),
		    struct go_module *ret);
