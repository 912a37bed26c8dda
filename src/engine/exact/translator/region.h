// The memory that we share with one address space of the target: the table of landings, the code
// cache and the threads' logs. It is the only thing of ours in there, and children do not inherit
// it.
#pragma once

#include "arch/translator.h"
#include "base/vector.h"
#include "engine/exact/tracer/reporter.h"
#include "target/steer.h"

#define CODE_CACHE_SIZE MIB(512)

struct trace_buffer {
	uint32_t *end; // our view of its base
	uint64_t base; // the target's
	int64_t start; // the cursor of an empty one
	bool is_large;
};

struct shared_region {
	uint8_t *view;
	uint64_t address, size;
	struct reported_runs *runs; // through which sonde has it mapped too
	struct cache_layout layout;
	uint8_t *code; // our views
	uint64_t *table;
	uint32_t *lock;
	uint64_t trap_tables[2]; // for a thread that stops at every call anyway, and for a calm one

	uint64_t unused; // the offset from which no log has been made
	uint64_t huge_end; // the offset in the cache up to which we have asked for huge pages
	size_t large_count;
	VECTOR(struct trace_buffer) spare[2]; // small, and large
};

// `tracee` is at rest. It must be deinitialised even if it fails.
MUST_USE struct error *region_init(struct shared_region *region, struct tracee *tracee,
				   struct reported_runs *runs);
// Unmaps it from the target too, if given a thread that can do that.
void region_deinit(struct shared_region *region, struct tracee *tracee);

// Maps a region's file into this process, for munmap() to undo. NULL if that fails.
void *region_map_view(int fd, size_t size);

// Call it before the cache grows to `size`. Beyond its first 2 MiB, it gets huge pages
// where the kernel has them: a large program's hot code is spread over thousands of small ones.
void region_prepare_code(struct shared_region *region, size_t size);

// A thread starts with a small log, and gets large ones once it has filled that. False if there is
// no room for another of the size.
bool region_take_buffer(struct shared_region *region, bool is_large, struct trace_buffer *ret);
void region_return_buffer(struct shared_region *region, struct trace_buffer buffer);

static inline uint8_t *spill_slots(const struct trace_buffer *buffer)
{
	return (uint8_t *)buffer->end + TRACE_BUFFER_SLACK;
}
