#include "profile/diff/regression.h"

#include <math.h>

// A function with this much of the first profile below it is only a stand-in for the whole, as
// main() is.
#define OUTERMOST_PERCENT 90

// The sum of the real changes in self. A function that now inlines its callees has more self but
// the same total, and each callee's decrease may be too small to be significant. So growth counts
// only if it shows in both self and total.
static double summed_growth(const struct diff *diff, const struct diff_rows *rows, double *ret_net)
{
	double growth = 0;
	*ret_net = 0;
	vector_for_each(row, rows) {
		if (!change_is_real(&row->self))
			continue;
		double self = change_beyond_drift(&row->self, &diff->scale);
		double total = change_beyond_drift(&row->total, &diff->scale);
		*ret_net += self;
		if (row->total.verdict > VERDICT_NOISE)
			growth += fmax(fmin(self, total), 0);
	}
	return fmin(growth, *ret_net);
}

// 0 unless the function's total has really grown, and does not merely follow the whole.
static double total_growth(const struct diff *diff, const struct diff_row *row)
{
	bool is_outermost =
		change_percent(&row->total, &diff->scale.whole, BEFORE) >= OUTERMOST_PERCENT;
	if (row->total.verdict != VERDICT_UP || (is_outermost && row->self.verdict != VERDICT_UP))
		return 0;
	// A total also grows if fewer stacks are truncated before they reach the function. Its self
	// does not.
	double growth = change_beyond_drift(&row->total, &diff->scale);
	double hidden =
		diff_excess_truncation(diff, BEFORE) * (double)diff->scale.whole.weight[BEFORE];
	double own = row->self.verdict == VERDICT_UP ? fmin(change_delta(&row->self), growth) : 0;
	return fmax(growth - hidden, own);
}

// This finds a function that does more through callees that it shares with others. A new function
// may be an old one renamed, and without stacks there are no totals by which to recognise inlining.
static double largest_growth(const struct diff *diff, const struct diff_rows *rows)
{
	double largest = 0;
	vector_for_each(row, rows) {
		if (row->total.samples[BEFORE] && diff_facts(diff)->measure.form->has_stacks)
			largest = fmax(largest, total_growth(diff, row));
	}
	return largest;
}

// Of a slower function and its callers, the one with the least total is the innermost.
static bool is_further_in(const struct diff_row *row, const struct diff_row *other)
{
	int order = COMPARE(row->total.weight[AFTER], other->total.weight[AFTER]);
	return (order ?: COMPARE(change_delta(&other->self), change_delta(&row->self))) < 0;
}

static const struct diff_row *find_cause(const struct diff *diff, const struct diff_rows *rows)
{
	double largest = 0;
	vector_for_each(row, rows)
		largest = fmax(largest, total_growth(diff, row));
	const struct diff_row *cause = NULL;
	vector_for_each(row, rows) {
		if (total_growth(diff, row) > largest / 2 && (!cause || is_further_in(row, cause)))
			cause = row;
	}
	return cause;
}

struct regression regression_find(const struct diff *diff)
{
	AUTO(diff_rows_free) struct diff_rows rows = diff_sum(diff, DIFF_FUNCTION);
	const struct change *whole = &diff->scale.whole;
	double net, growth = summed_growth(diff, &rows, &net);
	growth = fmax(growth, largest_growth(diff, &rows) + fmin(net, 0));
	growth = fmax(growth, whole->verdict == VERDICT_UP ? change_delta(whole) : 0);
	const struct diff_row *cause = find_cause(diff, &rows);
	return (struct regression){
		.percent = 100 * growth / (double)whole->weight[BEFORE],
		.function = cause ? cause->item : 0,
		.change = cause ? cause->total : *whole,
	};
}

struct regression regression_without_drift(const struct diff *diff)
{
	struct diff steady = *diff;
	steady.scale.drift = 0;
	steady.scale.whole.verdict = change_judge(&steady.scale.whole, &steady.scale);
	return regression_find(&steady);
}
