// Converts a perf.data into a capture. Its records take the same path through the recorder as those
// of the live perf engine. Use it from one thread.
#pragma once

#include "capture/writer.h"

// Called for each of the capture's notes, once the capture is complete.
typedef void import_listener(const char *note, bool is_damage);

// `fd` is borrowed, and `start` is what has been read from it already. Anything but a whole regular
// file is first copied to $TMPDIR.
//
// Damage is an error only if no sample comes before it. Otherwise the capture has a note of it.
MUST_USE struct error *import_perf_data(int fd, struct span start, const char *name,
					struct capture_writer *writer, import_listener *listener);

// The same, into a file in memory. The caller owns *ret_fd.
MUST_USE struct error *import_to_temporary(int fd, struct span start, const char *name,
					   import_listener *listener, int *ret_fd);
