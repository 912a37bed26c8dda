// Types that image.h shares with the modules behind it.
#pragma once

#include "base/util.h"

// Reads up to `size` bytes at a run-time address, and returns how many it got.
typedef size_t image_memory_reader(void *context, uint64_t address, void *out, size_t size);

enum image_cfi {
	IMAGE_EH_FRAME,
	IMAGE_DEBUG_FRAME
};

struct image_range {
	uint64_t start, size;
	bool is_fragment; // a function's .cold part, which is jumped to and not called
};

typedef void image_symbol_visitor(void *context, const char *name, struct image_range range);
