#include "view/report/count_columns.h"

// What a function's name and its image need to stay legible.
#define ROOM_FOR_NAMES 36

static struct phrase count_or_dash(uint64_t count)
{
	return count ? phrase_count(count) : (struct phrase){ "-" };
}

static struct phrase share(const struct figures *figures, struct sum sum)
{
	if (!sum.samples)
		return (struct phrase){ "-" };
	return phrase_percent(sum_percent(sum, rows_whole(figures->profile, figures->rows->kind)));
}

static struct phrase taken(const struct exact_branch *branch)
{
	if (!branch->executions)
		return (struct phrase){ "" };
	return phrase_percent(100 * (double)branch->count / (double)branch->executions);
}

static struct phrase value(const struct figures *figures, enum figure figure, const struct row *row)
{
	switch (figure) {
	case FIGURE_SELF:
		return count_or_dash(row->self.samples);
	case FIGURE_SELF_SHARE:
		return share(figures, row->self);
	case FIGURE_TOTAL:
		return count_or_dash(row->total.samples);
	case FIGURE_TOTAL_SHARE:
		return share(figures, row->total);
	case FIGURE_CALLS:
		return count_or_dash(row->calls);
	default:
		return taken(&figures->profile->exact.branches.items[row->item]);
	}
}

static bool has_totals(const struct figures *figures)
{
	return figures->profile->exact.has_contexts && row_kind_is_code(figures->rows->kind);
}

static const char *heading(const struct figures *figures, enum figure figure)
{
	static const char *const headings[] = {
		"Self", "Self%", "Total", "Total%", "Calls", "Taken"
	};
	if (has_totals(figures) || figure > FIGURE_SELF_SHARE)
		return headings[figure];
	if (figure == FIGURE_SELF_SHARE)
		return "Share";
	return figures->rows->kind == ROW_BRANCH ? "Count" :
						   figures->profile->facts.measure.heading;
}

static bool applies(const struct figures *figures, enum figure figure)
{
	if (figure == FIGURE_TAKEN)
		return figures->rows->kind == ROW_BRANCH;
	if (figure == FIGURE_CALLS)
		return rows_have_calls(figures->profile, figures->rows->kind);
	return figure <= FIGURE_SELF_SHARE || has_totals(figures);
}

void figures_choose(struct figures *figures, size_t count)
{
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		if (!applies(figures, figure))
			continue;
		size_t width = strlen(heading(figures, figure));
		for (size_t i = 0; i < count; i++) {
			size_t own = strlen(value(figures, figure, &figures->rows->items[i]).text);
			width = MAX(width, own);
		}
		figures->widths[figure] = 1 + width;
		figures->width += 1 + width;
	}
	if (has_totals(figures) && figures->width + ROOM_FOR_NAMES > figures->screen->width) {
		enum figure lesser = figures->is_tree ? FIGURE_SELF : FIGURE_TOTAL;
		figures->width -= figures->widths[lesser];
		figures->widths[lesser] = 0;
	}
}

void figures_put(struct buffer *out, const struct figures *figures, const struct row *row)
{
	for (enum figure figure = 0; figure < FIGURES; figure++) {
		int width = (int)figures->widths[figure];
		if (!width)
			continue;
		const char *style = NULL;
		if (row && figure == FIGURE_SELF_SHARE)
			style = text_heat(sum_percent(
				row->self, rows_whole(figures->profile, figures->rows->kind)));
		if (style)
			text_style(out, figures->screen, style);
		buffer_printf(out, "%*s", width,
			      row ? value(figures, figure, row).text : heading(figures, figure));
		if (style)
			text_style(out, figures->screen, NULL);
	}
}
