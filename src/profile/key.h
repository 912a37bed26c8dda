// A map from three words to an id, for identities too wide for an id_map.
#pragma once

#include "base/map.h"

struct key {
	uint64_t a, b, c;
};

static inline khint_t key_hash(struct key key)
{
	const uint64_t odd = 0xd6e8feb86659fd93;
	return hash_u64((key.a * odd + key.b) * odd + key.c);
}

static inline bool key_equal(struct key x, struct key y)
{
	return x.a == y.a && x.b == y.b && x.c == y.c;
}

DEFINE_KEYED_MAP(key_map, struct key, uint32_t, key_hash, key_equal)
