// Where a view writes. It appends to `text`, and calls output_drain() now and then, so that a large
// result streams. After a failed write the rest is dropped, and output_flush() tells why.
#pragma once

#include "base/buffer.h"
#include "base/result_file.h"

struct output {
	int fd; // borrowed
	const char *name; // borrowed; for messages
	struct buffer text;
	int failure; // errno value
	bool is_shared_pipe; // others write to it too, so lines go in pieces that it cannot split
	bool is_kept; // all of it stays in `text`, for the caller to take
	struct result_file *file; // owned; NULL unless it came from output_open()
	struct error *refusal; // owned: why that could not be committed
};

// The way to write a file that is not a capture. Nothing changes at `path` before output_flush() or
// output_publish(), and a capture there is refused. See base/result_file.h.
MUST_USE struct error *output_open(const char *path, struct output *ret);

bool output_is_terminal(const struct output *out);

// Writes `text` out. Returns false once a write has failed, when there is no point in going on.
bool output_push(struct output *out);
// The same, but only if enough has gathered.
static inline bool output_drain(struct output *out)
{
	return out->text.size >= KIB(64) && !out->is_kept ? output_push(out) : !out->failure;
}
// The same, for a file that is to be followed while it grows: it now takes the old one's place.
bool output_publish(struct output *out);
// Writes the rest, commits a file, and frees all. A reader that has gone, as `head` does, is no
// error.
MUST_USE struct error *output_flush(struct output *out);
// Frees it without writing the rest. It may have been flushed.
void output_abandon(struct output *out);
