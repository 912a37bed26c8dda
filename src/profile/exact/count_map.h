// Two counts for each key. Private to profile/.
#pragma once

#include "profile/key.h"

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
