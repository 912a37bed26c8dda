// Rows as text, in columns that fit the screen.
#pragma once

#include "profile/rows.h"
#include "view/output.h"
#include "view/text.h"

struct table {
	const struct profile *profile;
	const struct rows *rows;
	size_t count; // how many of them to show
	bool is_tree;
};

// A line of headings, then a line for each row.
void table_write(struct output *out, const struct screen *screen, const struct table *table);
