// Where a view writes. The view appends to `text`, and calls output_drain() now and then, so that a
// large result streams. After a failed write the rest is dropped, and output_flush() returns the
// error.
#pragma once

#include "base/buffer.h"
#include "base/result_file.h"

struct output {
	int fd; // borrowed
	const char *name; // borrowed; for messages
	struct buffer text;
	int failure; // errno value
	bool is_shared_pipe; // it has other writers, so each write must be atomic
	bool is_kept; // nothing is written: the caller takes `text`
	struct result_file *file; // owned; NULL unless it came from output_open()
	struct error *commit_error; // owned: why `file` could not be committed
};

// Opens a result file other than a capture. Nothing changes at `path` before output_flush() or
// output_publish(), and it is an error if a capture is there. See base/result_file.h.
MUST_USE struct error *output_open(const char *path, struct output *ret);

bool output_is_terminal(const struct output *out);

// Writes `text` out. Returns false once a write has failed, when there is no point in going on.
bool output_push(struct output *out);
// The same, but only if enough has gathered.
static inline bool output_drain(struct output *out)
{
	return out->text.size >= KIB(64) && !out->is_kept ? output_push(out) : !out->failure;
}
// As output_push(), for a file that is to be read while it grows: it replaces the old file now.
bool output_publish(struct output *out);
// Writes the rest, commits the file if there is one, and frees `out`. A closed pipe, as after
// `head`, is not an error.
MUST_USE struct error *output_flush(struct output *out);
// Frees `out` without writing the rest. This is safe after output_flush().
void output_abandon(struct output *out);
