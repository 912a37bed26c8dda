// Hash maps from 64-bit keys, typed by their value, on top of khash. A zeroed map is empty.
//
//	DEFINE_MAP(age_map, int)
//	struct age_map ages = { 0 };
//	*age_map_put(&ages, key) = 7; // a new value starts zeroed
//	int *age = age_map_get(&ages, key); // NULL if absent
//
// A pointer to a value lasts until the next put.
#pragma once

#include "base/alloc.h"

#define kcalloc(count, size) xcalloc(count, size)
#define kmalloc(size) xmalloc(size)
#define krealloc(old, size) xreallocarray(old, 1, size)
#include <htslib/khash.h>

// clang's analyzer cannot follow the floating-point test by which khash decides to grow, and so
// reports a null table in every first put. It is given an opaque put instead.
#ifdef __clang_analyzer__
khint_t map_opaque_put(void *table, ...);
#undef kh_put
#define kh_put(name, table, key, added) map_opaque_put(table, key, added)
#endif

// khash indexes by the low bits, which are poor in addresses and packed pairs.
static inline khint_t hash_u64(uint64_t key)
{
	__uint128_t product = (__uint128_t)key * 0x9e3779b97f4a7c15;
	return product ^ product >> 64;
}

static inline uint64_t key_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

#define DEFINE_MAP(name, type) DEFINE_KEYED_MAP(name, uint64_t, type, hash_u64, kh_int64_hash_equal)

#define DEFINE_KEYED_MAP(name, key_type, type, hash, equal)                       \
	KHASH_INIT(name, key_type, type, 1, hash, equal)                          \
	struct name {                                                             \
		khash_t(name) table;                                              \
	};                                                                        \
	UNUSED static inline type *name##_get(const struct name *m, key_type key) \
	{                                                                         \
		khint_t slot = kh_get(name, &m->table, key);                      \
		return slot == kh_end(&m->table) ? NULL : &m->table.vals[slot];   \
	}                                                                         \
	UNUSED static inline type *name##_put(struct name *m, key_type key)       \
	{                                                                         \
		int added;                                                        \
		khint_t slot = kh_put(name, &m->table, key, &added);              \
		if (added)                                                        \
			memset(&m->table.vals[slot], 0, sizeof(type));            \
		return &m->table.vals[slot];                                      \
	}                                                                         \
	UNUSED static inline void name##_remove(struct name *m, key_type key)     \
	{                                                                         \
		kh_del(name, &m->table, kh_get(name, &m->table, key));            \
	}                                                                         \
	UNUSED static inline void name##_free(struct name *m)                     \
	{                                                                         \
		free(m->table.flags);                                             \
		free((void *)m->table.keys);                                      \
		free((void *)m->table.vals);                                      \
		*m = (struct name){ 0 };                                          \
	}

#define map_count(m) ((size_t)kh_size(&(m)->table))
#define map_key(m, slot) kh_key(&(m)->table, slot)
#define map_value(m, slot) kh_value(&(m)->table, slot)
// Visits the slots in use, in no order. The body may remove entries, but not add any.
#define map_for_each(slot, m)                                      \
	for (khint_t slot = 0; slot < kh_end(&(m)->table); slot++) \
		if (kh_exist(&(m)->table, slot))

// The common case: ids start at 1, so a zero from id_map_put() means that the key is new.
DEFINE_MAP(id_map, uint32_t)
