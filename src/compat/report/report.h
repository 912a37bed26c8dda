// opreport's layouts of a census, and the rows that they have in common.
#pragma once

#include "compat/report/census.h"
#include "view/text/output.h"

enum sort_key {
	SORT_SAMPLE,
	SORT_IMAGE,
	SORT_APP_NAME,
	SORT_SYMBOL,
	SORT_DEBUG,
	SORT_VMA,
	SORT_KEYS,
};

struct report_options {
	bool symbols, details, callgraph, xml;
	bool debug_info, shows_address, accumulated, global_percent;
	bool long_filenames, no_header;
	VECTOR(enum sort_key) sort; // the rest follow, in their own order
	bool reverse_sort;
	const char *command_line;
};

// All of it is borrowed.
struct report {
	const struct report_options *options;
	const struct census *census;
	struct output *out;
};

void report_put_images(const struct report *report);
void report_put_symbols(const struct report *report);
// The schema has no way to say that there are no symbols, so that is an error.
MUST_USE struct error *report_put_xml(const struct report *report);

static inline double report_threshold(const struct report *report)
{
	return report->census->selection->options->threshold;
}

// A path as it is shown.
static inline const char *report_path(const struct report *report, const char *path)
{
	return report->options->long_filenames || path[0] == '[' ? path : base_name(path);
}

struct symbol_row {
	const struct symbol *symbol;
	const struct counts
		*counts; // borrowed: those of the symbol, or of the arc that leads to it
	bool is_self; // among callees
};

struct symbol_rows {
	struct symbol_row *items; // a VECTOR
	size_t count, capacity;
	struct counts sum; // of callers or callees, with those that are not shown
};

// These give what is to be shown, in order.
struct symbol_rows rows_of_symbols(const struct report *report);
struct symbol_rows rows_of_callers(const struct report *report, const struct symbol *symbol);
struct symbol_rows rows_of_callees(const struct report *report, const struct symbol *symbol);
void symbol_rows_free(struct symbol_rows *rows);
