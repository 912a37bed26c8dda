#include "capture/pair_estimate.h"

#include "capture/run_ids.h"

// Returns and indirect branches give a few runs many successors; most have one or two.
#define SUCCESSORS 4
#define HASH_BITS 27
#define ALL_BITS (UINT64_C(1) << HASH_BITS)
#define MARGIN 1.0625

// Linear counting: a pair that sets a new bit also stands for those that met a set one.
static void count(struct pair_estimate *estimate, const struct capture_branches *branches)
{
	if (!estimate->seen)
		estimate->seen = xcalloc(ALL_BITS / 64, sizeof(*estimate->seen));
	const uint64_t odd = 0x9e3779b97f4a7c15;
	uint64_t salt = (estimate->resets << 32 | branches->task) * odd, pair = 0, fresh = 0;
	for (struct reader r = reader_at(branches->runs, 0); r.left && !r.overrun;) {
		pair = pair << 32 | run_id_read(&r);
		uint64_t hash = (pair ^ salt) * odd;
		hash = (hash ^ hash >> 32) * odd >> (64 - HASH_BITS);
		uint64_t *word = &estimate->seen[hash / 64], bit = UINT64_C(1) << hash % 64;
		if (unlikely(!(*word & bit))) {
			*word |= bit;
			fresh++;
		}
	}
	estimate->bits_set += fresh;
	// Add one for the pair that joins this record to the thread's previous record.
	estimate->counted += 1 + MARGIN * (double)(fresh * ALL_BITS) /
					 (double)(ALL_BITS + 1 - estimate->bits_set);
	if (estimate->bits_set > ALL_BITS / 2) {
		free(TAKE(estimate->seen));
		estimate->bits_set = 0;
	}
}

void pair_estimate_add(struct pair_estimate *estimate, const struct capture_branches *branches,
		       uint32_t runs, uint64_t room)
{
	uint64_t *bound = vector_slot(&estimate->bounds, branches->task);
	uint64_t more =
		MIN(branches->runs.size / sizeof(uint16_t), SUCCESSORS * (uint64_t)runs - *bound);
	*bound += more;
	estimate->bound += more;
	if (estimate->bound > room)
		return count(estimate, branches);
	estimate->assumed = estimate->bound;
	estimate->counted = 0;
}

void pair_estimate_reset(struct pair_estimate *estimate)
{
	vector_free(&estimate->bounds);
	estimate->resets++;
}

void pair_estimate_deinit(struct pair_estimate *estimate)
{
	vector_free(&estimate->bounds);
	free(estimate->seen);
}
