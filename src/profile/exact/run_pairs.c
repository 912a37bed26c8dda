#include "profile/exact/run_pairs.h"

// This is the only work for each branch, so it is one lookup in a direct-mapped cache. Pairs that
// share a slot evict each other. A larger table loses more in the CPU's cache than it gains.
#define RECENT_BITS 15
#define RECENT_SLOTS ((size_t)1 << RECENT_BITS)

struct recent_pair {
	uint64_t runs; // the second, then the first
	uint32_t task, count;
};

static void evict(struct run_pairs *pairs, struct recent_pair *pair)
{
	struct key key = { pair->task, (uint32_t)pair->runs, pair->runs >> 32 };
	if (pair->count)
		count_map_add(&pairs->counts, key, (struct count_pair){ pair->count });
	pair->count = 0;
}

void run_pairs_add(struct run_pairs *pairs, const struct branch_batch *batch)
{
	if (!pairs->recent)
		pairs->recent = xcalloc(RECENT_SLOTS, sizeof(*pairs->recent));
	struct recent_pair *recent = pairs->recent;
	uint32_t task = batch->task;
	for (const uint32_t *run = batch->runs, *end = run + batch->count; run < end; run++) {
		uint64_t runs = key_pair(run[1], run[0]);
		struct recent_pair *pair = &recent[runs * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
		if (unlikely(pair->runs != runs || pair->task != task ||
			     pair->count == UINT32_MAX)) {
			evict(pairs, pair);
			*pair = (struct recent_pair){ runs, task };
		}
		pair->count++;
	}
}

void run_pairs_flush(struct run_pairs *pairs)
{
	for (size_t i = 0; pairs->recent && i < RECENT_SLOTS; i++)
		evict(pairs, &pairs->recent[i]);
}

void run_pairs_free(struct run_pairs *pairs)
{
	count_map_free(&pairs->counts);
	free(TAKE(pairs->recent));
}
