// The recording of one slice. Each has an engine and a recorder of its own, so whatever those have
// gathered is freed when it ends, however long the daemon runs. Use it from one thread.
#pragma once

#include "record/engine.h"
#include "record/sampling.h"
#include "session/settings.h"
#include "session/store.h"

// All of it is borrowed.
struct recording_setup {
	struct sampling_setup sampling; // without a recorder
	char *const *words; // what to show as the command; they end with NULL
	const struct settings_file *settings; // to store in each slice; may be NULL
};

struct recording {
	struct recorder *recorder;
	struct engine *engine;

	// The rest is private.
	const struct store *store;
	struct sampling_setup sampling;
	struct capture_writer *writer;
	struct capture_end end;
	char *path;
	int fd;
	uint64_t cgroup_id;
};

// Leaves no file behind if it fails.
MUST_USE struct error *recording_create(const struct recording_setup *setup,
					const struct store *store, struct recording **ret);
// A slice that was not finished is cut back to its last whole block.
void recording_destroy(struct recording *recording);
DEFINE_CLEANUP(recording)
// Destroys it along with its file.
void recording_discard(struct recording *recording);

uint64_t recording_age_ns(const struct recording *recording);
uint64_t recording_size(const struct recording *recording);
// Whether its file has been removed; or its cgroup, as when a service restarts.
bool recording_is_orphaned(const struct recording *recording);

// After a failed write: counts the samples that did not reach the file as lost.
void recording_write_off(struct recording *recording);
// These add to a reply of the daemon's; see control.h.
void recording_add_counts(const struct recording *recording, struct settings_file *status);
void recording_add_notes(const struct recording *recording, struct settings_file *status);

// Takes the last samples. It is quick, so that the next slice can start at once.
void recording_stop(struct recording *recording);
// After that: waits for the last names, and completes the slice.
MUST_USE struct error *recording_finish(struct recording *recording);
