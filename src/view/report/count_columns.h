// The columns of numbers that start each line of a table of exact counts. Private to view/.
#pragma once

#include "profile/sum/rows.h"
#include "view/text/text.h"

enum figure {
	FIGURE_SELF,
	FIGURE_SELF_SHARE,
	FIGURE_TOTAL,
	FIGURE_TOTAL_SHARE,
	FIGURE_CALLS,
	FIGURE_TAKEN,
	FIGURES,
};

// Start it zeroed but for the first four members, and call figures_choose().
struct figures {
	const struct screen *screen;
	const struct profile *profile;
	const struct rows *rows;
	bool is_tree;
	size_t widths[FIGURES]; // 0 for a column that is not shown
	size_t width; // of all
};

// Chooses the columns for the first `count` rows. On a narrow screen, one column of counts is
// dropped, and its shares remain.
void figures_choose(struct figures *figures, size_t count);
// For a NULL row, the headings.
void figures_put(struct buffer *out, const struct figures *figures, const struct row *row);
