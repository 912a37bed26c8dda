// The exact counts of all the captures, while they are being summed. Private to profile/.
#pragma once

#include "profile/key.h"
#include "profile/profile.h"

struct count_pair {
	uint64_t times, instructions;
};

DEFINE_KEYED_MAP(count_map, struct key, struct count_pair, key_hash, key_equal)

static inline void count_map_add(struct count_map *map, struct key key, struct count_pair more)
{
	struct count_pair *counts = count_map_put(map, key);
	counts->times += more.times;
	counts->instructions += more.instructions;
}

// A zeroed struct is empty. The keys are places, as exact_sums_place() gives them.
struct exact_sums {
	struct key_map places;
	struct count_map costs;
	struct count_map totals;
	struct count_map arcs; // by site and callee
	struct count_map branches; // by source, target and kind
	struct count_map runs; // by first and last instruction, then size and kind
};

void exact_sums_free(struct exact_sums *sums);

// Each capture has its own places. Returns the canonical one for this function and address.
uint32_t exact_sums_place(struct exact_sums *sums, const struct profile *profile, uint32_t place);

// After the last capture: fills the profile's tables.
void exact_sums_finish(const struct exact_sums *sums, struct profile *profile);

// Replaces each stack's place with the outermost place at that address, which drops inlined levels.
void exact_drop_inlined(struct profile *profile);
