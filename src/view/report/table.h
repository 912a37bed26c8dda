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

// Whether the rows are threads or processes of more than one host.
static inline bool table_shows_hosts(const struct table *table)
{
	return table->profile->facts.hosts_differ &&
	       (table->rows->kind == ROW_THREAD || table->rows->kind == ROW_PROCESS);
}

// A line of headings, then a line for each row.
void table_write(struct output *out, const struct screen *screen, const struct table *table);
