#include "record/names/code_watch.h"

// How many versions a stay may reach over, in each direction.
#define MAX_STAY_VERSIONS 64

static uint64_t block_start(uint64_t address)
{
	return address & -(uint64_t)CODE_BLOCK_SIZE;
}

void code_watch_clear(struct code_watch *watch)
{
	map_for_each(slot, &watch->blocks)
		vector_free(&map_value(&watch->blocks, slot).versions);
	code_block_map_free(&watch->blocks);
	watch->size = 0;
}

struct code_block *code_watch_find(const struct code_watch *watch, uint64_t address)
{
	return code_block_map_get(&watch->blocks, block_start(address));
}

struct code_block *code_watch_look(struct code_watch *watch, uint64_t address, uint64_t time_ns)
{
	struct code_block *block = code_block_map_put(&watch->blocks, block_start(address));
	if (block->tried_ns && block->tried_ns >= time_ns)
		return block;
	watch->size += !block->tried_ns;
	block->start = block_start(address);
	block->tried_ns = watch->clock(CLOCK_MONOTONIC);
	struct code_version seen = { .round_ns = watch->round_ns };
	if (watch->read(watch->context, block->start, seen.bytes, CODE_BLOCK_SIZE) <
	    CODE_BLOCK_SIZE)
		return block;
	if (block->versions.count &&
	    memcmp(vector_last(&block->versions)->bytes, seen.bytes, CODE_BLOCK_SIZE) == 0) {
		vector_last(&block->versions)->last_ns = block->tried_ns;
		return block;
	}
	// The read lies between two readings of the clock, so each end takes the one that claims
	// less.
	seen.last_ns = block->tried_ns;
	seen.first_ns = watch->clock(CLOCK_MONOTONIC);
	if (!block->versions.capacity) { // most blocks never get a second version
		block->versions.items = xmalloc(sizeof(seen));
		block->versions.capacity = 1;
	}
	vector_push(&block->versions, seen);
	watch->size++;
	return block;
}

const struct code_version *code_block_at(const struct code_block *block, uint64_t time_ns)
{
	if (!block || !block->versions.count)
		return NULL;
	const struct code_version *versions = block->versions.items;
	return &versions[partition_point(i, block->versions.count - 1,
					 versions[i].last_ns < time_ns)];
}

struct code_window code_block_window(const struct code_block *block, uint64_t start, uint64_t size)
{
	uint64_t first = MAX(start, block->start);
	size_t offset = first - block->start;
	return (struct code_window){ offset, MIN(start + size - first, CODE_BLOCK_SIZE - offset) };
}

size_t code_count_differences(const uint8_t a[CODE_BLOCK_SIZE], const uint8_t b[CODE_BLOCK_SIZE],
			      struct code_window window)
{
	size_t count = 0;
	for (size_t i = window.offset; i < window.offset + window.size; i++)
		count += a[i] != b[i];
	return count;
}

struct code_stay code_block_stay(const struct code_block *block, const struct code_version *version,
				 struct code_window window)
{
	const struct code_version *first = version, *last = version;
	const struct code_version *newest = vector_last(&block->versions);
	while (first > block->versions.items && version - first < MAX_STAY_VERSIONS &&
	       !code_count_differences(first[-1].bytes, version->bytes, window))
		first--;
	while (last < newest && last - version < MAX_STAY_VERSIONS &&
	       !code_count_differences(last[1].bytes, version->bytes, window))
		last++;
	return (struct code_stay){ first->first_ns, last->last_ns, last < newest };
}
