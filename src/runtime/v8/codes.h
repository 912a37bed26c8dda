// The machine code that V8 has generated, by address. Each piece follows a header in the heap,
// which is found by searching backwards from the address. All that names its frames is copied then.
#pragma once

#include "runtime/v8/code.h"

// Start it zeroed but for `functions`, which is borrowed.
struct v8_codes {
	struct v8_functions *functions;
	VECTOR(struct v8_code *) all; // by address
	size_t size; // in bytes, roughly
};

// Returns NULL if no code object holds `address`. `closure` is the word in the frame's slot for
// one. The result lasts until the next call.
const struct v8_code *v8_codes_find(struct v8_codes *codes, uint64_t address, uint64_t closure);
void v8_codes_clear(struct v8_codes *codes);
