// The ring buffer that the kernel writes perf records into, as seen by its one reader.
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/reader.h"

struct ring {
	struct perf_event_mmap_page *control; // NULL until mapped
	const uint8_t *data;
	size_t size;
	uint64_t head, tail; // the head as of the last refresh
	uint8_t *scratch; // owned; for a record that wraps around the end
};

// `size` is a power of two, and at least a page. Returns 0 or a negative errno.
int ring_init(struct ring *ring, int fd, size_t size);
// Why ring_init() gave -`code`. The error's code is ENOBUFS if a smaller ring might do.
ALLOCATES struct error *ring_error(int code);
// Accepts a zeroed ring.
void ring_deinit(struct ring *ring);

// Makes visible the records that the kernel has written since the last call.
static inline void ring_refresh(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

// Safe in any thread.
static inline bool ring_is_empty(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) ==
	       __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
}

// The oldest record, with its header; or an empty span. It lasts until it is consumed.
struct span ring_peek(struct ring *ring);

static inline void ring_consume(struct ring *ring, size_t size)
{
	ring->tail += size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
