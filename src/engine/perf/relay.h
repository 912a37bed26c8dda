// A thread that empties small rings into a queue, so that they do not overflow while the recording
// thread reads a large file or waits for a CPU. It takes so little CPU time that the scheduler runs
// it at once, even among hundreds of busy threads. The queue needs no locked memory, and holds only
// the part of each stack copy that the kernel filled.
//
// The recording thread makes all calls. While the relay runs, it alone merges the streams.
#pragma once

#include "engine/perf/merge.h"

struct relay;

// It borrows `streams`. NULL if no descriptor or thread is to be had.
struct relay *relay_create(struct ring_merge *merge);
// Accepts NULL.
void relay_destroy(struct relay *relay);

// Between these two, the caller may add streams and sources.
void relay_pause(struct relay *relay);
void relay_resume(struct relay *relay);

// Readable once much is waiting, until the next drain.
int relay_fd(const struct relay *relay);
// Passes on the records that were made before this call. `handle` has to take them all.
void relay_drain(struct relay *relay, merge_handler *handle, void *context);
