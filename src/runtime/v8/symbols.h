// What the names of Node's native functions tell: whether each is part of the runtime, and whether
// it is where a script's thread enters the collector or a compiler.
#pragma once

#include "base/vector.h"
#include "image/image.h"

enum v8_activity {
	V8_NO_ACTIVITY,
	V8_COLLECTING,
	V8_COMPILING,
	V8_ACTIVITIES,
};

struct v8_activity_range {
	uint64_t start, size;
	enum v8_activity activity;
};

struct v8_symbols {
	VECTOR(struct v8_activity_range) activities; // by address
	struct image_range bytecode_sizes;
};

// Reads the file's symbols once, which takes a few milliseconds. `symbols` starts zeroed.
void v8_symbols_init(struct v8_symbols *symbols, const struct image *image);
void v8_symbols_deinit(struct v8_symbols *symbols);
// `address` is the file's own.
enum v8_activity v8_activity_at(const struct v8_symbols *symbols, uint64_t address);

bool v8_owns_function(const char *name);
