// Writes nested values as text, `{fd: 3, events: IN|OUT}`, or as JSON, so that a decoder is written
// once for both. An emitter lives on its caller's stack and borrows the buffer.
#pragma once

#include "base/json.h"
#include "base/reader.h"

struct emitter {
	struct buffer *out;
	bool json;
	struct json writer; // used if `json` is set
	bool follows; // in text: an item has been written, so the next needs a comma
	bool cut; // a value was truncated because it was too long
	const char *key; // of the member being written; NULL in an array
};

// Each value comes after one of these two.
void emit_key(struct emitter *e, const char *key);
void emit_item(struct emitter *e);
// Only for JSON: starts another member, whose key is the current key plus `suffix`.
void emit_sibling(struct emitter *e, const char *suffix);

// Starts an object with '{' or an array with '['. Pass what it returns to emit_close().
const char *emit_open(struct emitter *e, char bracket);
void emit_close(struct emitter *e, char bracket, const char *outer_key);
// These mark the string just written, or the array that is still open, as truncated.
void emit_cut(struct emitter *e);
void emit_more_items(struct emitter *e);

// Any bytes from the target.
void emit_string(struct emitter *e, struct span bytes);
// Names from sonde's own tables are bare in text, and strings in JSON. To write one in parts,
// append them to `out` between two calls of emit_quote().
void emit_word(struct emitter *e, const char *word);
void emit_quote(struct emitter *e);
void emit_hex(struct emitter *e, uint64_t value);
void emit_address(struct emitter *e, uint64_t address);

// Numbers without the cost of printf.
void append_hex(struct buffer *out, uint64_t value);
void append_octal(struct buffer *out, uint64_t value);
