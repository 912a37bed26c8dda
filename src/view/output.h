// Where a view writes. It appends to `text`, and calls output_drain() now and then, so that a large
// result streams. After a failed write the rest is dropped, and output_flush() tells why.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct output {
	int fd; // borrowed, unless `is_file`
	const char *name; // borrowed; for messages
	struct buffer text;
	int failure; // errno value
	bool is_shared_pipe; // others write to it too, so lines go in pieces that it cannot split
	bool is_file;
	bool is_kept; // all of it stays in `text`, for the caller to take
	struct error *refusal; // owned: why the file could not be opened
};

// One that creates or empties the file only when there is first something to write, or at the
// flush.
static inline struct output output_to_file(const char *path)
{
	return (struct output){ -1, path, .is_file = true };
}

bool output_is_terminal(const struct output *out);

// Writes `text` out if there is enough of it. False once there is no point in going on.
bool output_drain(struct output *out);
// The same, however little there is.
bool output_push(struct output *out);
// Writes the rest, and frees the buffer. A reader that has gone, as `head` does, is no error.
MUST_USE struct error *output_flush(struct output *out);
// Frees it without writing the rest. It may have been flushed.
void output_abandon(struct output *out);
