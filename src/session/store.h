// Changes a session directory (see session.h). One process at a time holds its lock, which the
// kernel releases however that process ends.
//
// The directory itself may be shared, as /tmp is. But only we may be able to write to `samples` in
// it, and the store holds that folder open, so nobody can redirect it with a link. All that the
// store creates is private, unless the owner has let others read `samples`: they may then read what
// is made in it too.
#pragma once

#include "session/session.h"

struct store {
	char *dir; // owned; absolute, and without links
	int lock_fd, samples_fd;
	bool was_abandoned; // the lock's last holder died with it
};

#define STORE_INIT                              \
	{                                       \
		.lock_fd = -1, .samples_fd = -1 \
	}

// Makes the directory if need be, and locks it. EBUSY if another process has.
MUST_USE struct error *store_init(struct store *store, const char *dir);
// It may follow a failed init.
void store_deinit(struct store *store);

// DIR/samples/NAME, for a session or a log. The caller frees it.
char *store_path(const struct store *store, const char *name);

// The path for a slice of the current session that starts now, which the caller frees.
MUST_USE struct error *store_next_slice(const struct store *store, char **ret);

// Creates that slice too, and gives its descriptor. Until that is closed, the slice is locked,
// which shows readers that it is still growing.
MUST_USE struct error *store_create_slice(const struct store *store, char **ret_path, int *ret_fd);
// Deletes a slice of the current session.
void store_drop_slice(const struct store *store, const char *path);

// Moves the current session to `name`. ENOENT if it has no slice, and EEXIST if the name is taken.
MUST_USE struct error *store_save(const struct store *store, const char *name);
// The ENOENT error of store_save().
struct error *store_nothing_to_save(const char *dir);
// Deletes a session, if there is one.
MUST_USE struct error *store_remove(const struct store *store, const char *name);
// Deletes the oldest slices of the current session until they take at most `size` bytes, and
// returns how many it deleted. It keeps the newest slice, any that is growing, and captures that
// the user put there.
size_t store_trim(const struct store *store, uint64_t size);

// Whether somebody has removed the whole directory.
bool store_is_gone(const struct store *store);

// Appends a line to DIR/samples/LOG, and reserves room for more, in case the disk fills. A log that
// has grown to 1 MiB becomes LOG.old. Failures are ignored: there is nowhere to report them.
PRINTF(3) void store_log(const struct store *store, const char *log, const char *format, ...);
