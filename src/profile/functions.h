// Decides which functions of a profile are the same one. Use an index from one thread at a time.
//
// A function is a name in an image, at however many addresses, since compilers split and clone
// functions and a JIT compiles them again. Two with one name differ only if they are declared in
// different files or on different lines.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

// A zeroed index is ready. It catches up with the functions that the profile already has.
struct function_index {
	struct key_map by_path, by_base_name;
	size_t indexed; // how many of the profile's functions it knows
	struct buffer scratch;
};

void function_index_deinit(struct function_index *index);

// Returns the function's id, after adding it to the profile if it is new. Its strings must be the
// profile's own.
uint32_t function_index_add(struct function_index *index, struct profile *profile,
			    const struct profile_function *function);

// Gives each script's function its short file, and a qualifier to each function whose image has
// others of its name.
void functions_qualify(struct profile *profile);

// Appends `path` without its "." parts and doubled slashes, and with each ".." taking the part
// before it away, if there is one. The result has no leading slash, so it stays inside any folder.
void source_put_confined_path(struct buffer *out, const char *path);

// Two paths that differ only before this many last parts are compared whole.
#define SOURCE_MAX_TAIL 12

// The last `parts` parts of a path, or all of it if it has no more.
const char *source_path_tail(const char *path, size_t parts);
