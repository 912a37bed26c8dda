// Decoders of the tables that V8 keeps with bytecode and machine code. They are safe on any bytes,
// and their work is linear.
#pragma once

#include "base/vector.h"
#include "runtime/v8/layout.h"

// What the code from `offset` up to the next position was made from.
struct v8_position {
	int32_t offset; // -1 for a function's entry
	int32_t source; // a character of a script, a line, or an offset in bytecode; -1 if unknown
	int32_t inlining; // which inlined call it is in; -1 for none
};

struct v8_positions {
	VECTOR(struct v8_position) all; // by offset
};

// The position that covers `offset`, or NULL.
const struct v8_position *v8_position_at(const struct v8_positions *positions, int64_t offset);

// The position that starts at `offset`, or NULL.
const struct v8_position *v8_position_exactly_at(const struct v8_positions *positions,
						 int64_t offset);
void v8_sort_positions(struct v8_positions *positions);

// Splits one of V8's 64-bit source positions.
struct v8_position v8_unpack_position(uint64_t packed);
// Adds the entries of a source position table. Their sources are characters.
void v8_decode_positions(const struct v8_release *release, struct span table,
			 struct v8_positions *out);
// Adds the entries of Sparkplug's table, which has the size of the machine code for each bytecode.
// Their sources are offsets in `bytecode`. There are none if that does not fit the table.
void v8_decode_bytecode_offsets(struct span table, struct span bytecode, struct span sizes,
				struct v8_positions *out);
// Finds `sizes` in the constants of a file that has no symbol for it. The result is part of `data`,
// or empty.
struct span v8_search_bytecode_sizes(struct span data);
// To deoptimise a frame, V8 replaces its return address with that of a trampoline. This adds an
// entry for each trampoline, whose source is the original address. `table` may run past its end.
void v8_decode_trampolines(const struct v8_release *release, struct span table, bool is_maglev,
			   struct v8_positions *out);
