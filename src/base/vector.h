// A typed array that grows. A zeroed vector is empty; growing it moves its items.
//
//	VECTOR(int) numbers = { 0 };
//	vector_push(&numbers, 7);
//	vector_for_each(number, &numbers)
//		use(*number);
//	vector_free(&numbers);
//
// The macros evaluate the vector more than once.
#pragma once

#include "base/alloc.h"

#define VECTOR(type)                    \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

static inline void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (likely(wanted <= *capacity))
		return items;
	*capacity = MAX(wanted, *capacity * 2 + 8);
	return xreallocarray(items, *capacity, item_size);
}

// Makes room for `wanted` items in all.
#define vector_reserve(v, wanted) \
	((v)->items = vector_grow((v)->items, &(v)->capacity, (wanted), sizeof(*(v)->items)))

#define vector_push(v, ...)                                  \
	do {                                                 \
		typeof(*(v)->items) pushed_ = (__VA_ARGS__); \
		vector_reserve(v, (v)->count + 1);           \
		(v)->items[(v)->count++] = pushed_;          \
	} while (0)

// Sets the count. New items are zeroed.
#define vector_resize(v, wanted)                                              \
	do {                                                                  \
		size_t wanted_ = (wanted);                                    \
		vector_reserve(v, wanted_);                                   \
		if (wanted_ > (v)->count)                                     \
			memset((v)->items + (v)->count, 0,                    \
			       (wanted_ - (v)->count) * sizeof(*(v)->items)); \
		(v)->count = wanted_;                                         \
	} while (0)

// The address of the item at `index`. A vector that is too short is first extended with zeroes.
#define vector_slot(v, index)                         \
	({                                            \
		size_t index_ = (index);              \
		if (unlikely(index_ >= (v)->count))   \
			vector_resize(v, index_ + 1); \
		&(v)->items[index_];                  \
	})

#define vector_last(v) (&(v)->items[(v)->count - 1])

#define vector_sort(v, compare)                                                      \
	do {                                                                         \
		if ((v)->count > 1)                                                  \
			qsort((v)->items, (v)->count, sizeof(*(v)->items), compare); \
	} while (0)

#define vector_for_each(item, v) \
	for (__auto_type item = (v)->items; item && item < (v)->items + (v)->count; item++)

// Drops the items of which `condition` does not hold, and keeps the order of the rest.
#define vector_keep_if(item, v, condition)                   \
	do {                                                 \
		size_t kept_ = 0;                            \
		vector_for_each(item, v) {                   \
			if (condition)                       \
				(v)->items[kept_++] = *item; \
		}                                            \
		(v)->count = kept_;                          \
	} while (0)

#define vector_free(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)
