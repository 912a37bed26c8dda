// From the names that linkers give a function to the one that its author would look for.
#pragma once

#include "base/util.h"

struct alias {
	const char *name; // NULL for none, which any name beats
	bool local, weak;
	bool obsolete; // a version that is kept only for old programs
};

// Whether `a` is the better name: malloc rather than __libc_malloc, memcmp rather than bcmp.
bool alias_is_better(const struct alias *a, const struct alias *b);

// The length of `name` without its version (@@GLIBC_2.34) and without the suffixes that a compiler
// gives to the parts and copies of a function (.cold, .isra.0).
size_t symbol_name_length(const char *name);
