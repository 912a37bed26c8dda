// Warnings for the reader of a capture, such as which files could not be read. Each distinct note
// is written to the capture once, and kept for the command to print. Any thread may add one.
#pragma once

#include <pthread.h>

#include "base/string_set.h"
#include "base/vector.h"
#include "capture/writer.h"

// The notes about single files or processes that were made from one format.
struct note_series {
	const char *format;
	struct string_set texts; // including those beyond the limit, which are not written
};

struct notes {
	struct capture_writer *writer; // borrowed
	pthread_mutex_t lock;
	struct string_set texts;
	VECTOR(struct note_series) series;
};

void notes_init(struct notes *notes, struct capture_writer *writer);
void notes_deinit(struct notes *notes);

// Returns the note, as notes_get() would.
PRINTF(2) const char *notes_add(struct notes *notes, const char *format, ...);
// For a problem with one file or process. A build can cause thousands, so only the first few of
// each format are written.
PRINTF(2) void notes_add_file(struct notes *notes, const char *format, ...);
// The note with this index, in order of arrival, or NULL. It lasts as long as `notes`.
const char *notes_get(struct notes *notes, size_t index);
// Adds a note for each series that was cut short, and one if memory or descriptors ran out.
void notes_finish(struct notes *notes);
