// Keeps a command, and sonde's own messages, off the terminal while that shows the screen. Those of
// the standard descriptors that were the terminal are replaced: input by /dev/null, and output by a
// file that is printed afterwards. A file, unlike a pipe, never holds the command up and does not
// break if sonde dies.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct top_output {
	char *path;
	int fd; // for reading
	int artifacts[3]; // -1 for a descriptor that was left alone
	char *crash_message; // says where the output is, if sonde dies
};

// The folder for files that grow as long as sonde runs.
const char *top_output_folder(void);

// Call it before forking the command.
MUST_USE struct error *top_output_divert(struct top_output *output);
// Puts the descriptors back, and prints what was kept. The file stays, and `say` names it, if it
// could not be printed or if something still writes to it. A second call does nothing.
void top_output_restore(struct top_output *output, PRINTF(1) void (*say)(const char *, ...));

// Where a standard descriptor led before it was diverted.
static inline int top_output_original(const struct top_output *output, int fd)
{
	return output->path && output->artifacts[fd] >= 0 ? output->artifacts[fd] : fd;
}

// Appends the last `most` bytes, from the start of a line if there is one. Any thread may call it.
void top_output_put_end(const struct top_output *output, struct buffer *out, size_t most);
