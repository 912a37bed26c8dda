// The reading end of a BPF ring buffer. The drainer has to know how full the ring is, and to look
// ahead without consuming; libbpf 1.1's ring_buffer can do neither. One thread reads at a time, but
// any thread may call shared_ring_used().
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

// Returns the record at `*position`, and advances the position. Returns an empty span if no
// complete record starts there before `end`.
struct span shared_ring_read(const struct shared_ring *ring, uint64_t *position, uint64_t end);

static inline size_t shared_ring_used(const struct shared_ring *ring)
{
	uint64_t consumed = *ring->consumed;
	return *ring->produced - consumed;
}
