// A process's memory, as runtimes read it: through a cache of blocks, since they follow many
// pointers to small objects, and each system call takes about a microsecond.
//
// The cache is emptied for an event that is newer than it. So a read never shows an older state
// than that of the event, and a batch of events shares its blocks. Use it from one thread.
#pragma once

#include <sys/types.h>

#include "base/util.h"

// Returns how many bytes it got. Tests and fuzzers have their own.
typedef size_t process_reader(pid_t tid, uint64_t address, void *out, size_t size);

// Start it zeroed but for `read`.
struct target_memory {
	process_reader *read;
	uint64_t event_ns; // as last selected
	// No read shows an older state than this. It dates a fact, where the clock would not: the
	// block may be old, and sonde may have lost its CPU since.
	uint64_t refreshed_ns;
	// Private.
	pid_t pid, tid;
	struct memory_block *blocks;
};

void target_memory_deinit(struct target_memory *memory);
// Further reads are for an event of this thread, at this time on the monotonic clock.
void target_memory_select(struct target_memory *memory, pid_t pid, pid_t tid, uint64_t event_ns);
// Empties the cache.
void target_memory_refresh(struct target_memory *memory);

// False, with `out` zeroed, unless all of it could be read.
bool memory_read(struct target_memory *memory, uint64_t address, void *out, size_t size);
// Bypasses the cache, for a value that must be newer than what has been read so far.
bool memory_read_uncached(const struct target_memory *memory, uint64_t address, void *out,
			  size_t size);

// These give 0 for memory that cannot be read.
#define DEFINE_MEMORY_READER(name, type)                                                 \
	static inline type memory_##name(struct target_memory *memory, uint64_t address) \
	{                                                                                \
		type value;                                                              \
		memory_read(memory, address, &value, sizeof(value));                     \
		return value;                                                            \
	}
DEFINE_MEMORY_READER(u8, uint8_t)
DEFINE_MEMORY_READER(u16, uint16_t)
DEFINE_MEMORY_READER(u32, uint32_t)
DEFINE_MEMORY_READER(u64, uint64_t)
#undef DEFINE_MEMORY_READER
