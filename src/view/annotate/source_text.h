// The text of a source file, in lines as a compiler counts them. A zeroed one has no lines.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "base/vector.h"

#define SOURCE_MOST_BYTES MIB(32)

struct line_starts {
	uint32_t *items; // a VECTOR
	size_t count, capacity;
};

struct source_text {
	struct buffer utf8;
	struct line_starts starts;
	// The file as it is, unless that is UTF-16, which cannot be mixed with other text.
	struct buffer original;
	struct line_starts original_starts;
};

// Copies `bytes`, which may be UTF-8, Latin-1, or UTF-16 with a byte order mark.
void source_text_init(struct source_text *text, struct span bytes);
void source_text_deinit(struct source_text *text);

// Appends a line, counted from 1, with its tabs expanded and as safe as escape_text() makes it.
// There is nothing to append for a line that the text lacks.
void source_text_put_line(struct buffer *out, const struct source_text *text, uint64_t number);

// The bytes that the file has for a line, with those that end it.
struct span source_text_original_line(const struct source_text *text, uint64_t number);
