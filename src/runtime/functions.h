// The functions of scripts that a recording has met. Each is interned once, so that a frame needs
// only a pointer to it. A zeroed set is empty.
#pragma once

#include "base/string_set.h"

struct script_function {
	const char *language; // in lower case: "python", "java"
	const char *name;
	const char *file; // NULL if unknown
	uint32_t line; // where it is declared; 0 if unknown
	bool is_runtime; // a stub or a built-in, which readers fold like the runtime's native code
	uint32_t number; // set by the set, from 0
};

static inline khint_t script_function_hash(const struct script_function *function)
{
	return hash_u64(((uintptr_t)function->name * 31 + (uintptr_t)function->file) * 31 +
			function->line);
}

// For functions whose strings are interned.
static inline bool script_function_equal(const struct script_function *a,
					 const struct script_function *b)
{
	return a->name == b->name && a->file == b->file && a->line == b->line &&
	       a->language == b->language && a->is_runtime == b->is_runtime;
}

DEFINE_KEYED_MAP(script_function_map, const struct script_function *, struct script_function *,
		 script_function_hash, script_function_equal)

struct script_functions {
	struct string_set strings;
	struct script_function_map all;
};

// Returns the set's own copy of the function, which lasts as long as the set.
const struct script_function *script_functions_add(struct script_functions *set,
						   const struct script_function *model);
void script_functions_deinit(struct script_functions *set);
