#include "view/report/figures.h"

// What a function's name and its image need to stay legible.
#define ROOM_FOR_NAMES 36

static struct phrase count_or_dash(uint64_t count)
{
	return count ? phrase_count(count) : (struct phrase){ "-" };
}

static struct phrase share(const struct table *table, struct sum sum)
{
	if (!sum.samples)
		return (struct phrase){ "-" };
	return phrase_percent(sum_percent(sum, rows_whole(table->profile, table->rows->kind)));
}

static struct phrase taken(const struct exact_branch *branch)
{
	if (!branch->executions)
		return (struct phrase){ "" };
	return phrase_percent(100 * (double)branch->count / (double)branch->executions);
}

static struct phrase value(const struct table *table, enum figure figure, const struct row *row)
{
	switch (figure) {
	case FIGURE_SELF:
		return count_or_dash(row->self.samples);
	case FIGURE_SELF_SHARE:
		return share(table, row->self);
	case FIGURE_TOTAL:
		return count_or_dash(row->total.samples);
	case FIGURE_TOTAL_SHARE:
		return share(table, row->total);
	case FIGURE_CALLS:
		return count_or_dash(row->calls);
	default:
		return taken(&table->profile->exact.branches.items[row->item]);
	}
}

static bool has_totals(const struct table *table)
{
	return table->profile->exact.has_contexts && row_kind_is_code(table->rows->kind);
}

static const char *heading(const struct table *table, enum figure figure)
{
	static const char *const headings[] = {
		"Self", "Self%", "Total", "Total%", "Calls", "Taken"
	};
	if (has_totals(table) || figure > FIGURE_SELF_SHARE)
		return headings[figure];
	if (figure == FIGURE_SELF_SHARE)
		return "Share";
	return table->rows->kind == ROW_BRANCH ? "Count" : table->profile->facts.measure.heading;
}

static bool applies(const struct table *table, enum figure figure)
{
	if (figure == FIGURE_TAKEN)
		return table->rows->kind == ROW_BRANCH;
	if (figure == FIGURE_CALLS)
		return rows_have_calls(table->profile, table->rows->kind);
	return figure <= FIGURE_SELF_SHARE || has_totals(table);
}

struct figures figures_choose(const struct screen *screen, const struct table *table)
{
	struct figures figures = { screen, table };
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		if (!applies(table, figure))
			continue;
		size_t width = strlen(heading(table, figure));
		for (size_t i = 0; i < table->count; i++) {
			size_t own = strlen(value(table, figure, &table->rows->items[i]).text);
			width = MAX(width, own);
		}
		figures.widths[figure] = 1 + width;
		figures.width += 1 + width;
	}
	if (has_totals(table) && figures.width + ROOM_FOR_NAMES > screen->width) {
		enum figure lesser = table->is_tree ? FIGURE_SELF : FIGURE_TOTAL;
		figures.width -= figures.widths[lesser];
		figures.widths[lesser] = 0;
	}
	return figures;
}

void figures_put(struct buffer *out, const struct figures *figures, const struct row *row)
{
	const struct table *table = figures->table;
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		int width = (int)figures->widths[figure];
		if (!width)
			continue;
		const char *style = NULL;
		if (row && figure == FIGURE_SELF_SHARE)
			style = text_heat(sum_percent(
				row->self, rows_whole(table->profile, table->rows->kind)));
		if (style)
			text_style(out, figures->screen, style);
		buffer_printf(out, "%*s", width,
			      row ? value(table, figure, row).text : heading(table, figure));
		if (style)
			text_style(out, figures->screen, NULL);
	}
}
