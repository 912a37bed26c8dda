// The text of a source file, in lines as a compiler counts them. A zeroed one has no lines.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "base/vector.h"

#define SOURCE_MAX_BYTES MIB(32)

struct source_text {
	struct buffer bytes; // as in the file
	VECTOR(uint32_t) starts; // the offset of each line
};

// False if so many of the bytes are NULs that they cannot be shown as lines of UTF-8.
bool source_is_text(struct span bytes);

// Copies `bytes`. Lines may end in LF, CRLF or CR.
void source_text_init(struct source_text *text, struct span bytes);
void source_text_deinit(struct source_text *text);

// Appends a line, counted from 1, with tabs expanded and without a byte order mark. Bytes that are
// not printable UTF-8 are escaped as by escape_text(). Appends nothing if there is no such line.
void source_text_put_line(struct buffer *out, const struct source_text *text, uint64_t number);

// The raw bytes of a line, including its line ending.
struct span source_text_raw_line(const struct source_text *text, uint64_t number);
