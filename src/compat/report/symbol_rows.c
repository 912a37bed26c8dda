// Which symbols a report shows, and in what order.
#include "compat/report/report.h"

static int compare_paths(const struct op_report *report, const char *a, const char *b)
{
	if (a == b)
		return 0;
	if (!a || !b)
		return a ? 1 : -1;
	return strcmp(report_path(report, a), report_path(report, b)) ?: strcmp(a, b);
}

static int compare_by(const struct op_report *report, enum sort_key key, const struct symbol_row *a,
		      const struct symbol_row *b)
{
	const struct op_model *model = report->model;
	const struct op_module *in_a = module_of(model, a->symbol),
			       *in_b = module_of(model, b->symbol);
	const struct op_function *of_a = function_of(model, a->symbol);
	const struct op_function *of_b = function_of(model, b->symbol);
	switch (key) {
	case SORT_SAMPLE:
		return counts_compare(a->counts, b->counts);
	case SORT_IMAGE:
		return compare_paths(report, in_a->image, in_b->image);
	case SORT_APP_NAME:
		return compare_paths(report, in_a->app, in_b->app);
	case SORT_SYMBOL:
		return strcmp(of_a->name, of_b->name);
	case SORT_DEBUG:
		return compare_paths(report, of_a->file, of_b->file) ?:
			       COMPARE(of_a->line, of_b->line);
	default:
		return COMPARE(of_a->start, of_b->start);
	}
}

static int compare_by_default(const void *first, const void *second, void *report)
{
	const struct symbol_row *a = first, *b = second;
	int order = 0;
	for (enum sort_key key = 0; key < SORT_KEYS && !order; key++)
		order = compare_by(report, key, a, b);
	return order ?: COMPARE(a->is_self, b->is_self);
}

static int compare_backwards(const void *a, const void *b, void *report)
{
	return compare_by_default(b, a, report);
}

static int compare_as_asked(const void *a, const void *b, void *context)
{
	const struct op_report *report = context;
	int order = 0;
	vector_for_each(key, &report->options->sort)
		order = order ?: compare_by(report, *key, a, b);
	order = order ?: compare_by_default(a, b, context);
	return report->options->reverse_sort ? -order : order;
}

static void sort(struct symbol_rows *rows, const struct op_report *report,
		 int (*compare)(const void *, const void *, void *))
{
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare, (void *)report);
}

// -x has dropped the samples of such symbols, but they may still be callers.
static bool is_excluded(const struct op_model *model, const struct op_symbol *symbol)
{
	const struct op_module *module = module_of(model, symbol);
	return model->selection->options->excludes_dependent && module->app != module->image &&
	       !counts_sum(&symbol->self) && !counts_sum(&symbol->before);
}

struct symbol_rows rows_of_symbols(const struct op_report *report)
{
	const struct op_model *model = report->model;
	double least = report_threshold(report);
	struct symbol_rows rows = { 0 };
	vector_for_each(symbol, &model->symbols) {
		if (!function_of(model, symbol)->is_wanted || is_excluded(model, symbol))
			continue;
		bool has_disappeared = model->is_difference && !counts_sum(&symbol->self);
		if (counts_reach(&symbol->self, &model->total, least) ||
		    counts_reach(&symbol->before, &model->total_before, least))
			vector_push(&rows,
				    (struct symbol_row){ symbol, has_disappeared ? &symbol->before :
										   &symbol->self });
	}
	sort(&rows, report, compare_as_asked);
	return rows;
}

struct symbol_rows rows_of_neighbours(const struct op_report *report,
				      const struct op_symbol *symbol, enum op_direction direction)
{
	const struct op_model *model = report->model;
	struct symbol_rows rows = { 0 };
	vector_for_each(id, &symbol->arcs[direction]) {
		const struct op_arc *arc = &model->arcs.items[*id];
		const struct op_symbol *other = &model->symbols.items[arc->ends[direction]];
		if (!is_excluded(model, other))
			vector_push(&rows, (struct symbol_row){ other, &arc->counts });
	}
	if (direction == OP_CALLEES)
		vector_push(&rows, (struct symbol_row){ symbol, &symbol->self, .is_self = true });
	vector_for_each(row, &rows)
		counts_add_all(&rows.sum, row->counts);
	const struct op_counts *whole = report->options->global_percent ? &model->total : &rows.sum;
	vector_keep_if(row, &rows,
		       row->is_self || counts_reach(row->counts, whole, report_threshold(report)));
	sort(&rows, report, direction == OP_CALLERS ? compare_backwards : compare_by_default);
	return rows;
}

void symbol_rows_free(struct symbol_rows *rows)
{
	vector_free(rows);
	counts_free(&rows->sum);
}
