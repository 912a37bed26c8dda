// The bytes that a process's generated code has had over time, in the blocks that sonde has looked
// at. They show whether code stayed in place between two times. Use it from one thread.
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "base/vector.h"
#include "image/types.h"

#define CODE_BLOCK_SIZE 256

// The block had these bytes at both times, and at each look in between.
struct code_version {
	uint64_t first_ns, last_ns;
	uint64_t round_ns; // the watch's `round_ns` at the first look
	uint8_t bytes[CODE_BLOCK_SIZE];
};

struct code_block {
	uint64_t start;
	VECTOR(struct code_version) versions; // in order of time
	uint64_t tried_ns; // of the latest look, which may have failed
	uint64_t first_sample_ns; // 0 if there was none
	uint64_t last_sample_ns, last_sample_address;
};

DEFINE_MAP(code_block_map, struct code_block)

// Start it zeroed but for the first three members.
struct code_watch {
	image_memory_reader *read;
	void *context;
	uint64_t (*clock)(clockid_t);
	uint64_t round_ns; // for the owner: when it last began to read the process's files
	struct code_block_map blocks;
	size_t size; // blocks plus versions
};

// Forgets all blocks. The watch can be used again.
void code_watch_clear(struct code_watch *watch);

// The block that holds `address`, or NULL. Blocks and versions last until the next look.
struct code_block *code_watch_find(const struct code_watch *watch, uint64_t address);
// Reads that block, unless it has been read since `time_ns`.
struct code_block *code_watch_look(struct code_watch *watch, uint64_t address, uint64_t time_ns);

// The first version that was seen at or after `time_ns`. If there is none, it is the last version;
// and NULL if the block was never readable.
const struct code_version *code_block_at(const struct code_block *block, uint64_t time_ns);

// Some of a block's bytes.
struct code_window {
	size_t offset, size;
};

// The part of a range that lies in the block. They must overlap.
struct code_window code_block_window(const struct code_block *block, uint64_t start, uint64_t size);
size_t code_count_differences(const uint8_t a[CODE_BLOCK_SIZE], const uint8_t b[CODE_BLOCK_SIZE],
			      struct code_window window);

// A time in which the bytes of a window stayed the same, whatever happened around them.
struct code_stay {
	uint64_t first_ns, last_ns;
	bool has_ended; // other bytes were seen later
};

struct code_stay code_block_stay(const struct code_block *block, const struct code_version *version,
				 struct code_window window);
