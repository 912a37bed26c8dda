// opreport's layouts with a row for each symbol: plain, with addresses, with calls, and compared.
#include <inttypes.h>

#include "base/escape.h"
#include "compat/report/report.h"
#include "view/text/text.h"

#define RULE "-------------------------------------------------------------------------------\n"

// The fields that a symbol needs beyond those that all rows have.
enum {
	NEEDS_IMAGE = 1 << 0,
	NEEDS_APP = 1 << 1,
	NEEDS_LONG_ADDRESS = 1 << 2,
};

struct op_table {
	const struct op_report *report;
	struct buffer *out;
	struct buffer cell;
	unsigned needs; // NEEDS_*
	size_t padding; // spaces to write if another cell follows
};

// Rows whose shares are of the same whole.
struct group {
	const char *indent;
	const struct op_counts *whole;
	struct op_counts so_far;
};

struct line {
	uint64_t address;
	const struct op_counts *counts;
	const char *file;
	uint32_t number;
	const struct op_symbol *symbol; // NULL for an address
	bool is_self;
};

enum op_field {
	VMA,
	SAMPLES,
	SAMPLES_SO_FAR,
	SHARE,
	SHARE_SO_FAR,
	CHANGE,
	LINE,
	IMAGE,
	APP,
	SYMBOL,
	FIELDS,
};

static const struct {
	const char *title;
	size_t width;
} fields[FIELDS] = {
	[VMA] = { "vma", 9 },
	[SAMPLES] = { "samples", 9 },
	[SAMPLES_SO_FAR] = { "cum. samples", 14 },
	[SHARE] = { "%", 9 },
	[SHARE_SO_FAR] = { "cum. %", 11 },
	[CHANGE] = { "diff %", 10 },
	[LINE] = { "linenr info", 28 },
	[IMAGE] = { "image name", 25 },
	[APP] = { "app name", 25 },
	[SYMBOL] = { "symbol name" },
};

static bool shows(const struct op_table *table, enum op_field field)
{
	const struct op_report_options *options = table->report->options;
	switch (field) {
	case VMA:
		return options->shows_address;
	case SAMPLES_SO_FAR:
	case SHARE_SO_FAR:
		return options->accumulated;
	case CHANGE:
		return table->report->model->is_difference;
	case LINE:
		return options->debug_info;
	case IMAGE:
		return table->needs & NEEDS_IMAGE;
	case APP:
		return table->needs & NEEDS_APP;
	default:
		return true;
	}
}

static bool has_disappeared(const struct line *line)
{
	return line->symbol && line->counts == &line->symbol->before;
}

static void put_change(struct buffer *out, const struct op_model *model,
		       const struct op_symbol *symbol, uint32_t column)
{
	double before = counts_share(&symbol->before, &model->total_before, column);
	double after = counts_share(&symbol->self, &model->total, column);
	if (before == 0 && after > 0)
		buffer_puts(out, "+++");
	else if (before > 0 && after == 0)
		buffer_puts(out, "---");
	else
		buffer_puts(
			out,
			op_percent_change(before > 0 ? 100 * (after - before) / before : 0).text);
}

static void put_figure(struct buffer *out, const struct op_model *model, const struct group *group,
		       const struct line *line, enum op_field field, uint32_t column)
{
	bool is_running = field == SAMPLES_SO_FAR || field == SHARE_SO_FAR;
	const struct op_counts *counts = is_running ? &group->so_far : line->counts;
	if (field == SAMPLES || field == SAMPLES_SO_FAR)
		buffer_put_decimal(out, counts_get(counts, column));
	else if (field == CHANGE)
		put_change(out, model, line->symbol, column);
	else if (field == SHARE && has_disappeared(line))
		buffer_puts(out, "---");
	else
		buffer_puts(out, counts_percent(counts, group->whole, column).text);
}

static void put_name(struct buffer *out, const struct op_report *report, const struct line *line,
		     enum op_field field)
{
	const struct op_model *model = report->model;
	if (field == LINE && !line->file) {
		buffer_puts(out, "(no location information)");
	} else if (field == LINE) {
		escape_text(out, report_path(report, line->file));
		buffer_printf(out, ":%u", line->number);
	} else if (field == SYMBOL) {
		escape_text(out, function_of(model, line->symbol)->name);
		buffer_puts(out, line->is_self ? " [self]" : "");
	} else {
		const struct op_module *module = module_of(model, line->symbol);
		escape_text(out, report_path(report, field == APP ? module->app : module->image));
	}
}

// If `line` is NULL, writes the field's title.
static void put_field(struct op_table *table, const struct group *group, const struct line *line,
		      enum op_field field, uint32_t column)
{
	struct buffer *cell = &table->cell;
	if (!shows(table, field))
		return;
	cell->size = 0;
	if (!line)
		buffer_puts(cell, fields[field].title);
	else if (field == VMA)
		buffer_printf(cell, "%0*" PRIx64, table->needs & NEEDS_LONG_ADDRESS ? 16 : 8,
			      line->address);
	else if (field < LINE)
		put_figure(cell, table->report->model, group, line, field, column);
	else
		put_name(cell, table->report, line, field);
	text_pad(table->out, table->padding);
	buffer_put(table->out, cell->data, cell->size);
	size_t width = field == SYMBOL ? 0 : text_width(buffer_text(cell));
	table->padding = width < fields[field].width ? fields[field].width - width : 1;
}

static void put_line(struct op_table *table, struct group *group, const struct line *line)
{
	if (line && table->report->options->accumulated && !has_disappeared(line))
		counts_add_all(&group->so_far, line->counts);
	buffer_puts(table->out, group->indent);
	table->padding = 0;
	put_field(table, group, line, VMA, 0);
	for (size_t column = 0; column < MAX(table->report->model->columns.count, 1); column++) {
		for (enum op_field field = SAMPLES; field < LINE; field++)
			put_field(table, group, line, field, column);
	}
	for (enum op_field field = LINE; field <= (line && !line->symbol ? LINE : SYMBOL); field++)
		put_field(table, group, line, field, 0);
	buffer_putc(table->out, '\n');
}

static void put_row(struct op_table *table, struct group *group, const struct symbol_row *row)
{
	const struct op_function *function = function_of(table->report->model, row->symbol);
	put_line(table, group,
		 &(struct line){ function->start, row->counts, function->file, function->line,
				 row->symbol, row->is_self });
}

static struct group nested_group(const struct op_report *report, const struct op_counts *whole)
{
	return (struct group){ "  ",
			       report->options->global_percent ? &report->model->total : whole };
}

static void group_deinit(struct group *group)
{
	counts_free(&group->so_far);
}

static void put_addresses(struct op_table *table, const struct op_symbol *symbol)
{
	AUTO(group_deinit) struct group group = nested_group(table->report, &symbol->self);
	vector_for_each(address, &symbol->addresses)
		put_line(table, &group,
			 &(struct line){ address->value, &address->counts, address->file,
					 address->line });
}

static void put_neighbours(struct op_table *table, const struct op_symbol *symbol,
			   enum op_direction direction)
{
	AUTO(symbol_rows_free)
	struct symbol_rows rows = rows_of_neighbours(table->report, symbol, direction);
	AUTO(group_deinit) struct group group = nested_group(table->report, &rows.sum);
	vector_for_each(row, &rows)
		put_row(table, &group, row);
}

static void put_block(struct op_table *table, struct group *group, const struct symbol_row *row)
{
	put_neighbours(table, row->symbol, OP_CALLERS);
	put_row(table, group, row);
	put_neighbours(table, row->symbol, OP_CALLEES);
	buffer_puts(table->out, RULE);
}

// The image and the application are shown only if they differ from those of the first row.
static unsigned needs_of(const struct op_model *model, const struct op_module *first,
			 const struct op_symbol *symbol)
{
	const struct op_module *module = module_of(model, symbol);
	uint64_t last = symbol->addresses.count ? vector_last(&symbol->addresses)->value : 0;
	return (module->image != first->image ? NEEDS_IMAGE : 0) |
	       (module->app != first->app ? NEEDS_APP : 0) |
	       ((function_of(model, symbol)->start | last) > UINT32_MAX ? NEEDS_LONG_ADDRESS : 0);
}

static unsigned needs_of_rows(const struct op_report *report, const struct symbol_rows *rows)
{
	const struct op_model *model = report->model;
	if (!rows->count)
		return 0;
	const struct op_module *first = module_of(model, rows->items[0].symbol);
	unsigned needs = 0, possible = 0;
	vector_for_each(row, rows)
		needs |= needs_of(model, first, row->symbol);
	vector_for_each(symbol, &model->symbols)
		possible |= needs_of(model, first, symbol);
	for (size_t i = 0; report->options->callgraph && needs != possible && i < rows->count;
	     i++) {
		for (enum op_direction direction = 0; direction < OP_DIRECTIONS; direction++) {
			AUTO(symbol_rows_free)
			struct symbol_rows others =
				rows_of_neighbours(report, rows->items[i].symbol, direction);
			vector_for_each(row, &others)
				needs |= needs_of(model, first, row->symbol);
		}
	}
	return needs;
}

void report_put_symbols(const struct op_report *report)
{
	const struct op_report_options *options = report->options;
	AUTO(symbol_rows_free) struct symbol_rows rows = rows_of_symbols(report);
	AUTO(group_deinit) struct group group = { "", &report->model->total };
	struct op_table table = { report, &report->out->text,
				  .needs = needs_of_rows(report, &rows) };
	if (!options->no_header)
		put_line(&table, &group, NULL);
	if (options->callgraph)
		buffer_puts(table.out, RULE);
	for (size_t i = 0; i < rows.count && output_drain(report->out); i++) {
		if (options->callgraph)
			put_block(&table, &group, &rows.items[i]);
		else
			put_row(&table, &group, &rows.items[i]);
		put_addresses(&table, rows.items[i].symbol);
	}
	buffer_free(&table.cell);
}
