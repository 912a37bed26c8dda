// Keeps a session recorded: it decides when one slice gives way to the next, keeps to the cap, and
// waits out whatever stops it from recording. Use it from one thread.
#pragma once

#include "daemon/daemon.h"

struct slicer {
	const struct daemon_setup *setup; // borrowed
	struct store store;
	bool is_paused;
	bool is_ending; // no further slice is to start

	// The rest is private.
	struct recording *recording; // NULL while paused or stalled
	struct error *trouble; // why nothing has been recorded since `stalled_ns`
	uint64_t stalled_ns, checked_ns; // by the real-time and the monotonic clock
	struct settings_file status; // its counts are those of the slices that have ended
	struct string_set notes; // that are in the log
};

// Locks the session directory, and starts the first slice. It must be deinitialised in any case.
MUST_USE struct error *slicer_init(struct slicer *slicer, const struct daemon_setup *setup);
void slicer_deinit(struct slicer *slicer);

PRINTF(2) void slicer_log(const struct slicer *slicer, const char *format, ...);

// Records for a moment, and does what is due. Returns whether `wake_fd` is readable.
bool slicer_pump(struct slicer *slicer, int wake_fd);
// Completes the slice. Unless it is paused or ending, the next has started by then.
MUST_USE struct error *slicer_turn(struct slicer *slicer);

// Adds what every reply says.
void slicer_describe(const struct slicer *slicer, struct settings_file *status);
