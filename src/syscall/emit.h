// Writes nested values as text, `{fd: 3, events: IN|OUT}`, or as JSON, so that a decoder is written
// once for both. An emitter lives on its caller's stack and borrows the buffer.
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

struct emitter {
	struct buffer *out;
	bool json;
	bool follows; // a member or item has been written, so the next needs a comma
	bool cut; // something was left out for its length
	const char *key; // of the member being written; NULL in an array
};

// Each value comes after one of these two.
void emit_key(struct emitter *e, const char *key);
void emit_item(struct emitter *e);
// In JSON, a further member, whose key is the current one with a suffix.
void emit_sibling(struct emitter *e, const char *suffix);

// Starts an object with '{' or an array with '['. Pass what it returns to emit_close().
const char *emit_open(struct emitter *e, char bracket);
void emit_close(struct emitter *e, char bracket, const char *outer_key);
// Says that the string just written, or the array still open, goes on.
void emit_cut(struct emitter *e);
void emit_more_items(struct emitter *e);

// Any bytes from the target.
void emit_string(struct emitter *e, struct span bytes);
// Our own words are bare in text and strings in JSON. To write one in parts, append them to `out`
// between two calls of emit_quote().
void emit_word(struct emitter *e, const char *word);
void emit_quote(struct emitter *e);
void emit_hex(struct emitter *e, uint64_t value);
void emit_address(struct emitter *e, uint64_t address);

// Numbers without the cost of printf.
void append_hex(struct buffer *out, uint64_t value);
void append_octal(struct buffer *out, uint64_t value);
