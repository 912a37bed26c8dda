// JavaScript functions: their names, and which of them a frame's bytecode belongs to.
//
// Bytecode identifies a function better than a closure does, since it is in the old generation and
// rarely moves. But it has no pointer to its function. That is found once, from other words of a
// frame, and accepted only if the function points back to the bytecode.
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/lease.h"
#include "runtime/v8/scripts.h"
#include "runtime/v8/tables.h"

struct v8_bytecode {
	const struct script_function *function;
	struct v8_positions lines;
	struct v8_lease lease;
	// Private.
	uint64_t shared, identity;
};

DEFINE_MAP(v8_bytecode_map, struct v8_bytecode)

// Start it zeroed but for the first two members, which are borrowed.
struct v8_functions {
	const struct runtime *runtime;
	struct v8_heap *heap;
	struct v8_scripts scripts;
	struct v8_bytecode_map by_bytecode;
	size_t size; // of the latter, in bytes, roughly
	uint64_t freed_ns; // when bytecode or a script was last found to have been freed
};

void v8_functions_clear(struct v8_functions *functions);

// These give 0 if there is none.
uint64_t v8_shared_of_closure(struct v8_heap *heap, uint64_t closure);
uint64_t v8_bytecode_of_shared(struct v8_heap *heap, uint64_t shared);
uint64_t v8_script_of_shared(struct v8_heap *heap, uint64_t shared);
// For Sparkplug's code.
uint64_t v8_bytecode_of_code(struct v8_heap *heap, uint64_t code);

// Returns NULL unless `shared` is a function of a script, and has been compiled.
const struct script_function *v8_function_of_shared(struct v8_functions *functions,
						    uint64_t shared);

// Words that may be a function, its closure or its feedback vector. The first is the likeliest.
struct v8_hints {
	uint64_t words[4];
};

// Returns NULL if the function cannot be proven. The result lasts until the next call.
const struct v8_bytecode *v8_functions_find(struct v8_functions *functions, uint64_t bytecode,
					    const struct v8_hints *hints);

// Whether the process has freed functions between shortly before the event and `until_ns`.
bool v8_functions_are_being_freed(struct v8_functions *functions, uint64_t until_ns);

// 0 if unknown. `bytecode` may be NULL, and `offset` is -1 at the function's entry.
static inline uint32_t v8_bytecode_line(const struct v8_bytecode *bytecode, int64_t offset)
{
	const struct v8_position *position =
		bytecode ? v8_position_at(&bytecode->lines, offset) : NULL;
	return position ? position->source : 0;
}
