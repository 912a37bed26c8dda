// The answer to "what is at this address?", from any source of names.
#pragma once

#include "base/util.h"

#define LOCATION_MAX_DEPTH 64

struct location_level {
	const char *name; // mangled; NULL in stripped code
	const char *declared_file; // NULL if unknown
	uint32_t declared_line;
	// Where this function is executing: at the address itself for the last level, else at the
	// call that the next level was inlined for.
	const char *file; // NULL if unknown
	uint32_t line;
};

// Its strings are borrowed from the source, until the next lookup in that source.
struct location {
	uint64_t start, size; // of the real function, or of the piece of it that holds the address
	const char *language; // these two are as in struct capture_function, for all levels
	bool is_runtime;
	size_t depth; // at least 1
	struct location_level levels[LOCATION_MAX_DEPTH]; // the real function, then inlined ones
};

// A function of which only the name, if that, and the range are known.
static inline void location_init(struct location *location, const char *name, uint64_t start,
				 uint64_t size)
{
	location->start = start;
	location->size = size;
	location->language = NULL;
	location->is_runtime = false;
	location->depth = 1;
	location->levels[0] = (struct location_level){ .name = name };
}
