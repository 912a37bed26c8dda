#include "view/foreign.h"

#include <math.h>
#include <stdarg.h>

#include "base/escape.h"
#include "view/facts.h"
#include "view/origin.h"

// How much of a profile may count for the wrong functions before that is worth a remark.
#define MOST_SKEW_PERCENT 5

void foreign_put_name(struct buffer *out, const struct profile_function *function)
{
	escape_text(out, function->name);
	if (!function->qualifier)
		return;
	buffer_puts(out, " (");
	escape_text(out, function->qualifier);
	buffer_putc(out, ')');
}

struct row foreign_main_image(const struct profile *profile, bool by_total)
{
	AUTO(rows_free) struct rows rows = rows_sum(profile, ROW_IMAGE);
	rows_sort(&rows, by_total);
	struct row library = { 0 };
	vector_for_each(row, &rows) {
		const struct profile_image *image = &profile->images.items[row->item];
		if (!row->item || image->kind != CAPTURE_IMAGE_FILE || image->path[0] == '[' ||
		    !(by_total ? row->total : row->self).samples)
			continue;
		if (origin_of(image) == ORIGIN_PROGRAM)
			return *row;
		if (!library.item)
			library = *row;
	}
	return library;
}

struct string_set foreign_comments(const struct profile *profile)
{
	AUTO_BUFFER struct buffer text = { 0 };
	facts_put_header(&text, &(struct screen){ .width = SIZE_MAX }, profile, SIZE_MAX);
	buffer_text(&text);
	struct string_set lines = { 0 };
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && *line;)
		string_set_add(&lines, line);
	return lines;
}

void foreign_remark(struct buffer *remark, const char *format, ...)
{
	AUTO_FREE char *clause = FORMATTED(format);
	buffer_printf(remark, "%s%s", remark->size ? "; " : "", clause);
}

static double percent_of_samples(struct sum part, struct sum whole)
{
	return 100 * (double)part.samples / (double)whole.samples;
}

void foreign_remark_on_weights(struct buffer *remark, const struct profile *profile)
{
	struct sum whole = profile->selected;
	if (profile->facts.is_trace || !whole.weight)
		return;
	AUTO_FREE struct sum *self = xcalloc(profile->functions.count, sizeof(*self));
	vector_for_each(entry, &profile->entries)
		sum_add(&self[profile_leaf(profile, entry->stack)->function], entry->sum);
	double skew = 0, largest = 0;
	size_t worst = 0;
	for (size_t i = 0; i < profile->functions.count; i++) {
		double excess = percent_of_samples(self[i], whole) - sum_percent(self[i], whole);
		skew += fmax(excess, 0);
		if (excess > largest) {
			largest = excess;
			worst = i;
		}
	}
	if (skew > MOST_SKEW_PERCENT)
		foreign_remark(
			remark,
			"this format counts samples, and these weigh unequally: %s has %s of "
			"them but %s in a report; --format pprof has the weights",
			profile->functions.items[worst].name,
			phrase_percent(percent_of_samples(self[worst], whole)).text,
			phrase_percent(sum_percent(self[worst], whole)).text);
}

void foreign_remark_on_waiting(struct buffer *remark, const struct profile *profile)
{
	if (profile->selected.waiting_samples && sum_running(profile->selected).samples)
		foreign_remark(remark, "running and waiting samples look alike in this format; "
				       "--state selects one kind");
}
