#include "compat/report/counts.h"

#include <math.h>

// Where the column's cell is, or would go.
static size_t position(const struct op_counts *counts, uint32_t column)
{
	return partition_point(i, counts->others.count, counts->others.items[i].column < column);
}

static bool holds(const struct op_counts *counts, size_t at, uint32_t column)
{
	return at < counts->others.count && counts->others.items[at].column == column;
}

void counts_add(struct op_counts *counts, uint32_t column, uint64_t samples)
{
	if (!column) {
		counts->first += samples;
		return;
	}
	size_t at = position(counts, column);
	if (!holds(counts, at, column)) {
		vector_push(&counts->others, (struct op_cell){ 0 });
		struct op_cell *cell = &counts->others.items[at];
		memmove(cell + 1, cell, (counts->others.count - 1 - at) * sizeof(*cell));
		*cell = (struct op_cell){ column };
	}
	counts->others.items[at].samples += samples;
}

void counts_add_all(struct op_counts *counts, const struct op_counts *more)
{
	counts->first += more->first;
	vector_for_each(cell, &more->others)
		counts_add(counts, cell->column, cell->samples);
}

uint64_t counts_get(const struct op_counts *counts, uint32_t column)
{
	if (!column)
		return counts->first;
	size_t at = position(counts, column);
	return holds(counts, at, column) ? counts->others.items[at].samples : 0;
}

uint64_t counts_sum(const struct op_counts *counts)
{
	uint64_t sum = counts->first;
	vector_for_each(cell, &counts->others)
		sum += cell->samples;
	return sum;
}

double counts_share(const struct op_counts *part, const struct op_counts *whole, uint32_t column)
{
	uint64_t all = counts_get(whole, column);
	return all ? 100 * (double)counts_get(part, column) / (double)all : 0;
}

bool counts_reach(const struct op_counts *part, const struct op_counts *whole, double percent)
{
	vector_for_each(cell, &part->others) {
		if (counts_share(part, whole, cell->column) >= percent)
			return true;
	}
	return counts_share(part, whole, 0) >= percent;
}

int counts_compare(const struct op_counts *a, const struct op_counts *b)
{
	if (a->first != b->first)
		return COMPARE(b->first, a->first);
	uint64_t of_a = counts_sum(a), of_b = counts_sum(b);
	return COMPARE(of_b, of_a);
}

static struct phrase format(double percent, const char *fixed, const char *scientific)
{
	if (percent == 0)
		return (struct phrase){ "      0" };
	struct phrase phrase = phrase_printf(fabs(percent) > 0.001 ? fixed : scientific, percent);
	if (starts_with(phrase.text, "100."))
		phrase.text[strlen("100.000")] = '\0';
	return phrase;
}

struct phrase counts_percent(const struct op_counts *part, const struct op_counts *whole,
			     uint32_t column)
{
	return format(counts_share(part, whole, column), "%7.4f", "%7.1e");
}

struct phrase op_percent_change(double percent)
{
	return format(percent, "%+7.4f", "%+7.1e");
}
