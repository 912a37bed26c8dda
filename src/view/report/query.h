// Chooses the rows of `sonde report`, and their order.
#pragma once

#include "profile/sum/rows.h"

struct report_query {
	enum row_kind by;
	bool by_total; // the order of a table; a tree always goes by total
	bool tree;
	const char *callers; // a pattern, for a tree from those functions up; may be NULL
	double threshold; // percent; negative for the default
	bool is_brief; // a person will read it, so minor and repeated rows are left out
};

// With `callers`, it narrows the profile's selection. The legend says how to read the rows; it is
// left alone if there is none. The caller frees both results.
MUST_USE struct error *report_find_rows(const struct report_query *query, struct profile *profile,
					struct rows *ret, char **ret_legend);
