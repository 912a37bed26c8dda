// The samples of one row of a report, by column. A zeroed one is empty. Most reports have a single
// column, which takes no allocation; with thousands of threads, most rows are in few of them.
#pragma once

#include "base/vector.h"

struct counts {
	uint64_t first;
	VECTOR(struct cell {
		uint32_t column;
		uint64_t samples;
	}) others; // in order, and none of them zero
};

void counts_add(struct counts *counts, uint32_t column, uint64_t samples);
void counts_add_all(struct counts *counts, const struct counts *more);
uint64_t counts_get(const struct counts *counts, uint32_t column);
uint64_t counts_sum(const struct counts *counts);

// As a percentage; 0 of nothing.
double counts_share(const struct counts *part, const struct counts *whole, uint32_t column);
// Whether the share is at least `percent` in any column.
bool counts_reach(const struct counts *part, const struct counts *whole, double percent);
// Orders the one with more in the first column first, and then the one with more in all.
int counts_compare(const struct counts *a, const struct counts *b);

static inline void counts_free(struct counts *counts)
{
	vector_free(&counts->others);
}
