// One perf event, opened on every CPU, and read as a single sequence of records in time order.
// Use it from one thread.
#pragma once

#include <poll.h>

#include "base/vector.h"
#include "engine/perf/event.h"
#include "engine/perf/ring.h"
#include "perfabi/records.h"

struct stream {
	int fd; // owned
	struct ring ring;
	struct perf_record next; // the oldest record
	size_t next_size; // 0 while `next` is not decoded
	uint64_t full_at; // the ring's head when it was last found full
};

struct streams {
	struct perf_event_attr attr; // as the kernel accepted it
	VECTOR(struct stream) all;
	VECTOR(struct pollfd) polls; // one for each stream, then the caller's
	uint64_t clock_offset_ns; // of our time namespace, which the kernel's stamps ignore
};

// Takes the largest buffers that the limit on locked memory allows. Where those are small, it cuts
// the stack copy to suit. It must be deinitialised even if it fails.
MUST_USE struct error *streams_init(struct streams *streams, const struct perf_event_attr *attr,
				    pid_t pid);
void streams_deinit(struct streams *streams);

// Sleeps until a buffer is filling up, `wake_fd` is readable, or the time is over. Returns whether
// `wake_fd` is readable.
bool streams_wait(struct streams *streams, int wake_fd, uint64_t timeout_ns);

typedef void stream_handler(void *context, const struct perf_record *record);

// Passes on the records that were made before this call, with times on our monotonic clock. Where a
// ring was full, it adds a PERF_RECORD_LOST of no records.
void streams_drain(struct streams *streams, stream_handler *handle, void *context);

// Turns the event off for good, and returns its totals over all CPUs.
struct event_totals streams_stop(struct streams *streams);
