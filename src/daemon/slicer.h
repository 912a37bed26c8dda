// Keeps a session recorded. It decides when one slice ends and the next starts, keeps the session
// within its size limit, and retries after whatever stops it from recording. Use it from one
// thread.
#pragma once

#include "daemon/active_slice.h"
#include "run/loop.h"

struct slicer {
	// The owner sets these three, and `store` to STORE_INIT.
	const struct daemon_setup *setup; // borrowed
	struct run_loop *loop; // borrowed; once it is done, no further slice starts
	bool is_paused;
	struct store store;

	// The rest is private.
	struct active_slice *slice; // NULL while paused or stalled; the loop has its recording
	struct error *stall_cause; // why nothing has been recorded since `stalled_ns`
	uint64_t stalled_ns, checked_ns; // by the real-time and the monotonic clock
	struct settings_file status; // its counts are those of the slices that have ended
	struct string_set logged_notes;
};

// Locks the session directory, and starts the first slice. Deinitialise it even if this fails.
MUST_USE struct error *slicer_start(struct slicer *slicer);
void slicer_deinit(struct slicer *slicer);

PRINTF(2) void slicer_log(const struct slicer *slicer, const char *format, ...);

// After each step of the loop: rotates, or retries after a stall, if that is due.
void slicer_tick(struct slicer *slicer);
// Takes the error of a failed write. It ends the slice, and stalls until a retry succeeds.
void slicer_write_failed(struct slicer *slicer, struct error *err);
// Completes the slice. Unless the slicer is paused or the loop is done, the next has started.
MUST_USE struct error *slicer_rotate(struct slicer *slicer);

// Adds the status that every reply holds.
void slicer_describe(const struct slicer *slicer, struct settings_file *status);
