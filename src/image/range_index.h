// Address ranges that may nest or overlap: add them all, sort once, then look up. A zeroed index is
// empty. Any thread may read a sorted one.
#pragma once

#include "base/vector.h"

struct index_range {
	uint64_t start;
	uint32_t size;
	uint32_t outer; // how many places back the nearest range that holds `start` is, or 0
	uint64_t value;
};

struct range_index {
	VECTOR(struct index_range) ranges;
};

// Ignores a range that is empty, or too large to be code.
void range_index_add(struct range_index *index, uint64_t start, uint64_t size, uint64_t value);
// Ranges with the same start keep the order in which they were added.
void range_index_sort(struct range_index *index);
void range_index_free(struct range_index *index);

// How many ranges start at or before `address`.
size_t range_index_rank(const struct range_index *index, uint64_t address);
// The last range that holds `address`, or NULL.
const struct index_range *range_index_find(const struct range_index *index, uint64_t address);
// The last one before `range` that holds it too, or NULL.
const struct index_range *range_index_next(const struct index_range *range, uint64_t address);

#define range_index_for_each_at(item, index, address)                                 \
	for (const struct index_range *item = range_index_find(index, address); item; \
	     item = range_index_next(item, address))
