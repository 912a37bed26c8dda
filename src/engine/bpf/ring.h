// The reading end of a BPF ring buffer. Unlike libbpf's, it can look ahead without consuming, and
// leave records where they are. One thread reads at a time; any may ask how full it is.
#pragma once

#include "base/error.h"
#include "base/reader.h"

// Zeroed, it holds nothing.
struct shared_ring {
	size_t size;
	_Atomic uint64_t *consumed; // positions count bytes, and never wrap
	const _Atomic uint64_t *produced;
	const uint8_t *data; // its start is mapped again after its end, so that no record is split
};

MUST_USE struct error *shared_ring_init(struct shared_ring *ring, int fd, size_t size);
void shared_ring_deinit(struct shared_ring *ring);

// The record at `*position`, which it moves on; or an empty span if there is none before `end` yet.
struct span shared_ring_read(const struct shared_ring *ring, uint64_t *position, uint64_t end);

static inline size_t shared_ring_used(const struct shared_ring *ring)
{
	uint64_t consumed = *ring->consumed;
	return *ring->produced - consumed;
}
