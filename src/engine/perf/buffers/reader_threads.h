// Reader threads that empty small rings into a queue, so that the rings do not overflow while the
// recording thread reads a large file or waits for a CPU. They use so little CPU time that the
// scheduler runs them at once, even among hundreds of busy threads. The queue needs no locked
// memory, and holds only the part of each stack copy that the kernel filled.
//
// The recording thread makes all calls. While the readers run, only they may merge the rings.
#pragma once

#include "engine/perf/buffers/merge.h"

struct reader_threads;

// It borrows `merge`. NULL if descriptors or threads have run out.
struct reader_threads *reader_threads_create(struct ring_merge *merge);
// Accepts NULL.
void reader_threads_destroy(struct reader_threads *readers);

// Between these two calls, the caller may add rings and event descriptors.
void reader_threads_pause(struct reader_threads *readers);
void reader_threads_resume(struct reader_threads *readers);

// Becomes readable once 1 MiB is queued, and stays so until the next drain.
int reader_threads_fd(const struct reader_threads *readers);
// Passes on the records that were made before this call. `handle` has to take them all.
void reader_threads_drain(struct reader_threads *readers, merge_handler *handle, void *context);
