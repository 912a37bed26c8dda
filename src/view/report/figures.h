// The columns of numbers that start each line of a table of exact counts. Private to view/.
#pragma once

#include "view/report/table.h"

enum figure {
	FIGURE_SELF,
	FIGURE_SELF_SHARE,
	FIGURE_TOTAL,
	FIGURE_TOTAL_SHARE,
	FIGURE_CALLS,
	FIGURE_TAKEN,
	FIGURES,
};

struct figures {
	const struct screen *screen;
	const struct table *table;
	size_t widths[FIGURES]; // 0 for a column that is not shown
	size_t width; // of all
};

// Chooses the columns. On a narrow screen, some counts give way to their shares.
struct figures figures_choose(const struct screen *screen, const struct table *table);
// For a NULL row, the headings.
void figures_put(struct buffer *out, const struct figures *figures, const struct row *row);
