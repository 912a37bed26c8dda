// The samples of one row of a report, by column. A zeroed struct is empty. Most reports have a
// single column, which takes no allocation; with thousands of threads, most rows have samples in
// only a few columns.
#pragma once

#include "base/vector.h"
#include "view/text/text.h"

struct op_counts {
	uint64_t first;
	VECTOR(struct op_cell {
		uint32_t column;
		uint64_t samples;
	}) others; // in order, and none of them zero
};

void counts_add(struct op_counts *counts, uint32_t column, uint64_t samples);
void counts_add_all(struct op_counts *counts, const struct op_counts *more);
uint64_t counts_get(const struct op_counts *counts, uint32_t column);
uint64_t counts_sum(const struct op_counts *counts);

// A percentage, which is 0 if the whole is empty.
double counts_share(const struct op_counts *part, const struct op_counts *whole, uint32_t column);
// Whether the share is at least `percent` in any column.
bool counts_reach(const struct op_counts *part, const struct op_counts *whole, double percent);
// Orders by the first column, and then by the sum of all columns, largest first.
int counts_compare(const struct op_counts *a, const struct op_counts *b);

// A share as OProfile prints it, in seven characters where it fits: "75.0000", " 5.0000",
// "100.000", "      0", "1.0e-04".
struct phrase counts_percent(const struct op_counts *part, const struct op_counts *whole,
			     uint32_t column);
// Any percentage in that form, with a sign unless it is zero.
struct phrase op_percent_change(double percent);

static inline void counts_free(struct op_counts *counts)
{
	vector_free(&counts->others);
}
