// Rows as text, in columns that fit the screen.
#pragma once

#include "profile/sum/rows.h"
#include "view/text/output.h"
#include "view/text/text.h"

struct table {
	const struct profile *profile;
	const struct rows *rows;
	size_t count; // how many of them to show
	bool is_tree;
};

// What the item of a row belongs to, in tables of code rather than of threads or CPUs.
const struct profile_function *table_function(const struct table *table, uint32_t item);
const struct profile_image *table_image(const struct table *table, uint32_t item);

// A line of headings, then a line for each row.
void table_write(struct output *out, const struct screen *screen, const struct table *table);
