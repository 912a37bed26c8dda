// The memory that the tracer shares with one address space of the target: the indirect branch
// lookup table, the code cache and the threads' trace buffers. It is our only mapping in the
// target, and children do not inherit it.
#pragma once

#include "arch/translator.h"
#include "base/vector.h"
#include "engine/exact/tracer/reporter.h"
#include "target/ptrace/control.h"

#define CODE_CACHE_SIZE MIB(512)

struct trace_buffer {
	uint32_t *end; // the buffer's base, in the tracer's mapping
	uint64_t base; // the same in the target's mapping
	int64_t start; // the cursor when the buffer is empty; it is negative
	bool is_large;
};

struct shared_region {
	uint8_t *view;
	uint64_t address, size;
	struct reported_runs *runs; // through which sonde has it mapped too
	struct cache_layout layout;
	uint8_t *code; // these three point into `view`
	uint64_t *table;
	uint32_t *lock;
	uint64_t trap_tables[2]; // addresses; indexed by whether the thread is in passthrough mode

	uint64_t unused; // the offset from which no trace buffer has been allocated
	uint64_t huge_end; // the offset in the cache up to which we have asked for huge pages
	size_t large_count;
	VECTOR(struct trace_buffer) spare[2]; // small ones, and large ones
};

// `tracee` must be at rest. Call region_deinit() even if this fails.
MUST_USE struct error *region_init(struct shared_region *region, struct tracee *tracee,
				   struct reported_runs *runs);
// Unmaps the region from the target too, unless `tracee` is NULL.
void region_deinit(struct shared_region *region, struct tracee *tracee);

// Maps a region's file into this process, for munmap() to undo. NULL if that fails.
void *region_map_view(int fd, size_t size);

// Call it before the cache grows to `size`. Beyond its first 2 MiB, the cache gets huge pages if
// the kernel has them, since a large program's hot code would span thousands of small pages.
void region_prepare_code(struct shared_region *region, size_t size);

// A thread starts with a small buffer, and gets large ones once it has filled that. False if there
// is no room for another of the size.
bool region_take_buffer(struct shared_region *region, bool is_large, struct trace_buffer *ret);
void region_return_buffer(struct shared_region *region, struct trace_buffer buffer);

static inline uint8_t *spill_slots(const struct trace_buffer *buffer)
{
	return (uint8_t *)buffer->end + TRACE_BUFFER_SLACK;
}
