// Records the machine or a cgroup into the current session of a session directory, slice by slice,
// until it is told to stop. It outlasts a full disk and a cgroup that comes and goes. A process has
// at most one, which takes over its signals.
#pragma once

#include "daemon/control.h"
#include "daemon/recording.h"

#define DAEMON_USUAL_SLICE_NS (600 * NS_PER_S)
#define DAEMON_USUAL_MAX_SIZE (UINT64_C(1) << 30)

// All of it is borrowed, for as long as the daemon runs.
struct daemon_setup {
	const char *dir;
	const char *log; // its name in DIR/samples
	struct recording_setup recording; // its scope's cgroup must be an absolute path
	uint64_t slice_ns;
	uint64_t max_size; // of the current session
	bool starts_paused;
	bool logs_slices;

	// Each may be NULL.
	void (*echo)(const char *line); // sees what goes into the log
	void (*started)(const struct daemon_setup *setup, const struct store *store);
	// `status` is as in a reply.
	void (*stopped)(const struct store *store, const struct settings_file *status);
};

// Fails only if it cannot start. Unless `starter` is -1, that socket gets a reply once it has.
MUST_USE struct error *daemon_run(const struct daemon_setup *setup, int starter);

// Runs it in a new process, apart from our terminal and descriptors, and gives its first status.
// Call it before starting any thread.
MUST_USE struct error *daemon_spawn(const struct daemon_setup *setup, struct settings_file *status);
