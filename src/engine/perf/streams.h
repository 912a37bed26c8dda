// The records of many sources, through two rings for each CPU, read as one sequence in time order.
// One ring takes the samples. The other takes the tracker's records, so that a flood of samples
// cannot cost us a mapping. Use it from one thread.
#pragma once

#include <poll.h>

#include "engine/perf/overlap.h"
#include "engine/perf/ring.h"

struct stream {
	int fd; // owned; an event on our own thread, so that the ring outlasts any target
	int cpu;
	bool has_samples, has_tracking; // both, where locked memory is short
	struct ring ring;
	struct perf_record next; // the oldest record
	struct source *source; // that wrote it; NULL if it is damaged
	size_t next_size; // 0 while `next` is not decoded
	uint64_t full_at; // the ring's head when it was last found full
};

struct streams {
	struct sources *sources; // borrowed
	uint32_t stack_copy; // the most that a sample can afford
	VECTOR(struct stream) all;
	VECTOR(struct stream *) unread;
	VECTOR(struct pollfd) polls; // one for each stream, then the caller's
	struct id_map source_of_id; // an index, plus one
	struct overlap overlap;
	uint64_t clock_offset_ns; // of our time namespace, which the kernel's stamps ignore
};

// Takes the largest buffers that the limit on locked memory allows, and opens the sources. Where
// the buffers are small, it cuts the channels' stack copies to suit. It must be deinitialised even
// if it fails. Where samples come slowly, smaller buffers will do.
MUST_USE struct error *streams_init(struct streams *streams, struct sources *sources, bool is_slow);
void streams_deinit(struct streams *streams);
// Takes the buffers and gives them back, to learn the size of each CPU's.
MUST_USE struct error *streams_try(size_t *ret_size);

// Sleeps until a buffer is filling up, `wake_fd` is readable, or the time is over. Returns whether
// `wake_fd` is readable.
bool streams_wait(struct streams *streams, int wake_fd, uint64_t timeout_ns);

// For a PERF_RECORD_LOST, `channel` is the tracker's if any of its records may be among the lost.
typedef void stream_handler(void *context, const struct channel *channel,
			    const struct perf_record *record);

// Passes on the records that were made before this call, with times on our monotonic clock. Where a
// ring was full, it adds a PERF_RECORD_LOST of no records.
void streams_drain(struct streams *streams, stream_handler *handle, void *context);
