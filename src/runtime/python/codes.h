// The code objects of one process that have been seen in frames, with their names and lines.
#pragma once

#include "runtime/python/lines.h"
#include "runtime/python/qualify.h"

struct python_code {
	uint64_t address;
	const struct script_function *function; // NULL for code that tracebacks leave out too
	line_table lines;
};

DEFINE_MAP(python_code_map, struct python_code)

// Start it zeroed but for the first two members, which are borrowed.
struct python_codes {
	const struct runtime *runtime;
	const struct python_build *build; // with run-time addresses
	struct python_code_map by_hashes;
	size_t size; // in bytes, roughly
	struct python_qualifier qualifier;
	struct buffer name, file, lines;
};

void python_codes_deinit(struct python_codes *codes);

// The code object of a frame, until the next call. NULL if it is new, and is no longer there.
const struct python_code *python_codes_find(struct python_codes *codes, struct runtime_stack *stack,
					    const struct python_item *frame);
