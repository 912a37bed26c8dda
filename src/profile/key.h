// Tables whose items are found by key: a vector of the items, and a map that indexes it.
#pragma once

#include "base/map.h"
#include "base/vector.h"

// For identities too wide for an id_map.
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

// Returns the index of the item of vector `v` that a map's slot stands for. The slot holds that
// index plus one. Only if it is still 0 is the last argument evaluated, and appended as that item.
//
//	uint32_t id = find_or_add_index(&tasks, key_map_put(&known, key), task);
#define find_or_add_index(v, slot, ...)              \
	({                                           \
		uint32_t *slot_ = (slot);            \
		if (!*slot_) {                       \
			vector_push(v, __VA_ARGS__); \
			*slot_ = (v)->count;         \
		}                                    \
		*slot_ - 1;                          \
	})

// The same, but it returns a pointer to the item, which lasts until the vector grows.
#define find_or_add(v, slot, ...)                                          \
	({                                                                 \
		uint32_t index_ = find_or_add_index(v, slot, __VA_ARGS__); \
		&(v)->items[index_];                                       \
	})
