// What a recording has to tell its reader, such as which files could not be read. Each note goes
// into the capture once, and is kept for the command to print. Any thread may add one.
#pragma once

#include <pthread.h>

#include "base/string_set.h"
#include "base/vector.h"
#include "capture/writer.h"

// The notes about single files or processes that were made from one format.
struct note_series {
	const char *format;
	struct string_set texts; // all that were offered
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
// For trouble with one file or process. A build can make thousands, so only the first few of each
// format get a note.
PRINTF(2) void notes_add_file(struct notes *notes, const char *format, ...);
// The note that came after `index` others, or NULL. It lasts as long as the notes.
const char *notes_get(struct notes *notes, size_t index);
// Counts those that got no note of their own.
void notes_finish(struct notes *notes);
