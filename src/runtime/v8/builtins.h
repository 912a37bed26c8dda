// V8's builtins: its interpreter and the stubs and library functions that it compiles when it is
// built. They lie together in the file, with no call frame information, and often with no symbols.
//
// So that generated code can reach them by short calls, each heap may get a copy. V8 maps that from
// the file if it can open the file, and otherwise fills anonymous memory.
#pragma once

#include "image/image.h"
#include "runtime/memory.h"

#define V8_BUILTIN_COPIES 64
#define V8_BUILTIN_MISSES 256

// The anonymous copies in one process. A zeroed set is empty.
struct v8_builtin_copies {
	uint64_t biases[V8_BUILTIN_COPIES]; // the latest ones, as a ring
	size_t count;
	// Blocks of code that were sought in vain, such as WebAssembly's wrappers.
	uint64_t misses[V8_BUILTIN_MISSES];
};

// The builtins in the file, or empty bytes.
struct code v8_find_builtins(struct image *image);

// These give the file's address for one in a copy, or 0. The first is quick, and knows only the
// copies that the second has found.
uint64_t v8_builtin_in_copy(const struct v8_builtin_copies *copies, struct code builtins,
			    uint64_t address);
uint64_t v8_builtin_in_new_copy(struct v8_builtin_copies *copies, struct code builtins,
				struct target_memory *memory, uint64_t address);
