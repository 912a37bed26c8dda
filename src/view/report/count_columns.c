#include "view/report/count_columns.h"

// The width that a function's name and its image need to stay legible.
#define ROOM_FOR_NAMES 36

static struct phrase count_or_dash(uint64_t count)
{
	return count ? phrase_count(count) : (struct phrase){ "-" };
}

static struct phrase share(const struct count_columns *columns, struct sum sum)
{
	if (!sum.samples)
		return (struct phrase){ "-" };
	return phrase_percent(sum_percent(sum, rows_whole(columns->profile, columns->rows->kind)));
}

static struct phrase taken(const struct exact_branch *branch)
{
	if (!branch->executions)
		return (struct phrase){ "" };
	return phrase_percent(100 * (double)branch->count / (double)branch->executions);
}

static struct phrase value(const struct count_columns *columns, enum count_column column,
			   const struct row *row)
{
	switch (column) {
	case COUNT_COLUMN_SELF:
		return count_or_dash(row->self.samples);
	case COUNT_COLUMN_SELF_SHARE:
		return share(columns, row->self);
	case COUNT_COLUMN_TOTAL:
		return count_or_dash(row->total.samples);
	case COUNT_COLUMN_TOTAL_SHARE:
		return share(columns, row->total);
	case COUNT_COLUMN_CALLS:
		return count_or_dash(row->calls);
	default:
		return taken(&columns->profile->exact.branches.items[row->item]);
	}
}

static bool has_totals(const struct count_columns *columns)
{
	return columns->profile->exact.has_contexts && row_kind_is_code(columns->rows->kind);
}

static const char *heading(const struct count_columns *columns, enum count_column column)
{
	static const char *const headings[] = {
		"Self", "Self%", "Total", "Total%", "Calls", "Taken"
	};
	if (has_totals(columns) || column > COUNT_COLUMN_SELF_SHARE)
		return headings[column];
	if (column == COUNT_COLUMN_SELF_SHARE)
		return "Share";
	return columns->rows->kind == ROW_BRANCH ? "Count" :
						   columns->profile->facts.measure.heading;
}

static bool applies(const struct count_columns *columns, enum count_column column)
{
	if (column == COUNT_COLUMN_TAKEN)
		return columns->rows->kind == ROW_BRANCH;
	if (column == COUNT_COLUMN_CALLS)
		return rows_have_calls(columns->profile, columns->rows->kind);
	return column <= COUNT_COLUMN_SELF_SHARE || has_totals(columns);
}

void count_columns_choose(struct count_columns *columns, size_t count)
{
	for (enum count_column column = 0; column < COUNT_COLUMNS; column++) {
		if (!applies(columns, column))
			continue;
		size_t width = strlen(heading(columns, column));
		for (size_t i = 0; i < count; i++) {
			size_t own = strlen(value(columns, column, &columns->rows->items[i]).text);
			width = MAX(width, own);
		}
		columns->widths[column] = 1 + width;
		columns->width += 1 + width;
	}
	if (has_totals(columns) && columns->width + ROOM_FOR_NAMES > columns->screen->width) {
		enum count_column lesser =
			columns->is_tree ? COUNT_COLUMN_SELF : COUNT_COLUMN_TOTAL;
		columns->width -= columns->widths[lesser];
		columns->widths[lesser] = 0;
	}
}

void count_columns_put(struct buffer *out, const struct count_columns *columns,
		       const struct row *row)
{
	for (enum count_column column = 0; column < COUNT_COLUMNS; column++) {
		int width = (int)columns->widths[column];
		if (!width)
			continue;
		const char *style = NULL;
		if (row && column == COUNT_COLUMN_SELF_SHARE)
			style = text_heat(sum_percent(
				row->self, rows_whole(columns->profile, columns->rows->kind)));
		text_put_styled(out, columns->screen, style, width,
				row ? value(columns, column, row).text : heading(columns, column));
	}
}
