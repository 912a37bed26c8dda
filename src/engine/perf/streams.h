// The records of many sources, through two rings for each online CPU, read as one sequence in time
// order. One ring takes the samples. The other takes the tracker's records, so that a flood of
// samples cannot cost us a mapping. Use it from one thread.
#pragma once

#include <poll.h>

#include "engine/perf/overlap.h"
#include "engine/perf/ring.h"
#include "record/recorder.h"

struct stream_record {
	struct span bytes; // empty for a mark, which says that the ring was full at this point
	bool has_tracking; // its ring has
	uint32_t source; // that wrote it: an index, plus one. 0 for a mark, or if it is damaged.
	struct perf_record decoded;
};

struct stream {
	int fd; // owned; an event on our own thread, so that the ring outlasts any target
	int cpu;
	bool has_samples, has_tracking; // both, where locked memory is short
	struct ring ring;
	bool has_next;
	struct stream_record next; // the oldest
	uint64_t full_at; // the ring's head when it was last found full
};

struct streams {
	struct sources *sources; // borrowed
	size_t ring_size; // for each CPU's samples
	uint32_t stack_copy; // the most that a sample can afford
	VECTOR(struct stream) all;
	VECTOR(struct stream *) unread;
	VECTOR(struct pollfd) polls;
	struct relay *relay; // if the rings are small
	bool missed_tracking; // on a CPU that came online since the last drain
	struct id_map source_of_id; // an index, plus one
	struct overlap overlap;
	uint64_t clock_offset_ns; // of our time namespace, which the kernel's stamps ignore
};

// Takes the largest buffers that the limit on locked memory allows, and opens the sources. Where
// the buffers are small, it cuts the channels' stack copies to suit. It must be deinitialised even
// if it fails, and before the sources are. Where samples come slowly, smaller buffers will do.
MUST_USE struct error *streams_init(struct streams *streams, struct sources *sources, bool is_slow);
void streams_deinit(struct streams *streams);
// Extends the sources to CPUs that have come online, and so to the recorder's tasks. Call it often.
void streams_follow_cpus(struct streams *streams, const struct recorder *recorder);
// Notes what was missed on such CPUs. Call it once, at the stop.
void streams_finish(struct streams *streams, struct recorder *recorder);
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
