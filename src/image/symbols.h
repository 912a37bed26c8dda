// The code symbols of an image, from all its tables, by address. Use it from one thread at a time.
#pragma once

#include "image/elf_file.h"

struct symbols;

struct elf_symbol {
	const char *name; // lasts as long as the `symbols`
	uint64_t start, size;
	bool unsized; // it declares no size, and is taken to reach the next symbol
	bool is_fragment;
};

// Borrows both files. `debug` is the separate debug file, or NULL.
struct symbols *symbols_create(const struct elf_file *file, const struct elf_file *debug);
void symbols_destroy(struct symbols *symbols);

bool symbols_find(struct symbols *symbols, uint64_t address, struct elf_symbol *ret);
// The name of the IFUNC whose resolver starts at `address`, or NULL.
const char *symbols_find_indirect(struct symbols *symbols, uint64_t address);
// Whether a table is malformed, so that some or all of its symbols are left out.
bool symbols_damaged(const struct symbols *symbols);
