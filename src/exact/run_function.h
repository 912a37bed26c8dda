// Finds the function that holds a run, for counting calls and for --toggle-collect.
#pragma once

#include "exact/runs.h"

enum function_kind {
	FUNCTION_UNKNOWN, // generated code, or the cold part of some function
	FUNCTION_REAL,
	FUNCTION_STUB, // in a PLT
	FUNCTION_RESOLVER, // the part of a PLT that leads to the loader's resolver
};

struct run_function {
	enum function_kind kind;
	uint64_t start, size; // at run time; the size is 0 where nothing bounds it
};

struct run_function run_function_at(struct run_origin origin, uint64_t address);

// Patterns for --toggle-collect.
struct function_names {
	const char **items; // borrowed globs, in a VECTOR
	size_t count, capacity;
	bool *has_matched; // borrowed; set once a pattern has matched
};

// Returns whether a pattern matches the function at `address`, by the rule of --function.
bool run_function_matches(struct run_origin origin, uint64_t address,
			  const struct function_names *patterns);
