// The columns of numbers that start each line of a table of exact counts. Private to view/.
#pragma once

#include "profile/sum/rows.h"
#include "view/text/text.h"

enum count_column {
	COUNT_COLUMN_SELF,
	COUNT_COLUMN_SELF_SHARE,
	COUNT_COLUMN_TOTAL,
	COUNT_COLUMN_TOTAL_SHARE,
	COUNT_COLUMN_CALLS,
	COUNT_COLUMN_TAKEN,
	COUNT_COLUMNS,
};

// Start it zeroed but for the first four members, and call count_columns_choose().
struct count_columns {
	const struct screen *screen;
	const struct profile *profile;
	const struct rows *rows;
	bool is_tree;
	size_t widths[COUNT_COLUMNS]; // 0 for a column that is not shown
	size_t width; // of all
};

// Chooses the columns for the first `count` rows. On a narrow screen, one column of counts is
// dropped, and its shares remain.
void count_columns_choose(struct count_columns *columns, size_t count);
// For a NULL row, the headings.
void count_columns_put(struct buffer *out, const struct count_columns *columns,
		       const struct row *row);
