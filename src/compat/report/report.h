// opreport's layouts of a model, and the rows that they have in common.
#pragma once

#include "compat/report/model.h"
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

struct op_report_options {
	bool symbols, details, callgraph, xml;
	bool debug_info, shows_address, accumulated, global_percent;
	bool long_filenames, no_header;
	VECTOR(enum sort_key) sort; // the other keys then apply, in the enum's order
	bool reverse_sort;
	const char *command_line;
};

// All of it is borrowed.
struct op_report {
	const struct op_report_options *options;
	const struct op_model *model;
	struct output *out;
};

void report_put_images(const struct op_report *report);
void report_put_symbols(const struct op_report *report);
// Fails if there are no symbols, since the schema requires one.
MUST_USE struct error *report_put_xml(const struct op_report *report);

static inline double report_threshold(const struct op_report *report)
{
	return report->model->selection->options->threshold;
}

// A path as it is shown.
static inline const char *report_path(const struct op_report *report, const char *path)
{
	return report->options->long_filenames || path[0] == '[' ? path : base_name(path);
}

struct symbol_row {
	const struct op_symbol *symbol;
	const struct op_counts *counts; // the symbol's, or its arc's
	bool is_self; // among callees
};

struct symbol_rows {
	struct symbol_row *items; // a VECTOR
	size_t count, capacity;
	struct op_counts sum; // of callers or callees, with those that are not shown
};

// These return the rows to show, in order.
struct symbol_rows rows_of_symbols(const struct op_report *report);
struct symbol_rows rows_of_neighbours(const struct op_report *report,
				      const struct op_symbol *symbol, enum op_direction direction);
void symbol_rows_free(struct symbol_rows *rows);
