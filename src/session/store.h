// Changes a session directory (see session.h). One process at a time holds its lock, which the
// kernel gives back however that process ends.
//
// A directory that another user could change is refused, so nothing in it can be a planted link.
// All that the store makes is private to its owner.
#pragma once

#include "session/session.h"

struct store {
	char *dir; // owned; absolute, and without links
	int lock_fd;
};

#define STORE_INIT { .lock_fd = -1 }

// Makes the directory if need be, and locks it. EBUSY if another process has.
MUST_USE struct error *store_init(struct store *store, const char *dir);
// It may follow a failed init.
void store_deinit(struct store *store);

// DIR/samples/NAME, for a session or a log. The caller frees it.
char *store_path(const struct store *store, const char *name);

// The path for a slice of the current session that starts now, which the caller frees.
MUST_USE struct error *store_next_slice(const struct store *store, char **ret);

// Moves the current session to `name`. ENOENT if it has no slice, and EEXIST if the name is taken.
MUST_USE struct error *store_save(const struct store *store, const char *name);
// Deletes a session, if there is one.
MUST_USE struct error *store_remove(const struct store *store, const char *name);
// Deletes the oldest slices of the current session, but never the newest, until it takes at most
// `size` bytes. Returns how many went.
size_t store_trim(const struct store *store, uint64_t size);

// Appends a line to DIR/samples/LOG. A log that has grown to 1 MiB becomes LOG.old. Failures are
// ignored, since there is nowhere to tell of them.
PRINTF(3) void store_log(const struct store *store, const char *log, const char *format, ...);
