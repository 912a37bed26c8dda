// A slice that is being recorded. Each has an engine and a recorder of its own, so whatever those
// have gathered is freed when it ends, however long the daemon runs. Use it from one thread.
#pragma once

#include "daemon/setup.h"
#include "run/modes/sampling.h"

struct active_slice {
	struct recording recording;

	// The rest is private.
	const struct store *store;
	struct sampling_mode sampling;
	struct capture_end end;
	char *path;
	uint64_t cgroup_id;
};

// Leaves no file behind if it fails.
MUST_USE struct error *active_slice_create(const struct daemon_setup *setup,
					   const struct store *store, struct active_slice **ret);
// A slice that was not finished is cut back to its last whole block.
void active_slice_destroy(struct active_slice *slice);
// Destroys it along with its file.
void active_slice_discard(struct active_slice *slice);

// Whether its file has been removed; or its cgroup, as when a service restarts.
bool active_slice_is_orphaned(const struct active_slice *slice);
// Adds its counts to those in a status; see status.h.
void active_slice_add_counts(const struct active_slice *slice, struct settings_file *status);

// Takes the last samples. It is quick, so that the next slice can start at once.
void active_slice_stop(struct active_slice *slice);
// After that: waits for the last names, and completes the slice.
MUST_USE struct error *active_slice_finish(struct active_slice *slice);
