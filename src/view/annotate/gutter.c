#include "view/annotate/gutter.h"

#define SHARE_WIDTH ((int)sizeof(" 100.0%") - 1)

struct gutter gutter_for(const struct screen *screen, const struct listing *listing,
			 const struct listing_parts *parts)
{
	const struct measure *measure = &listing->profile->facts.measure;
	const char *title = measure->unit == UNIT_INSTRUCTIONS ? "Executed" : measure->heading;
	// The Self count of a system call goes to its pseudo-frame, so no real code has any.
	bool has_self = !measure->form->has_syscalls;
	uint64_t most = has_self ? listing->self.samples : listing->total.samples;
	struct gutter gutter = { screen,
				 listing->profile->selected,
				 title,
				 MAX(strlen(title), strlen(phrase_count(most).text)),
				 .has_total = !has_self,
				 .has_self = has_self };
	vector_for_each(part, parts) {
		vector_for_each(row, &part->rows) {
			gutter.has_total |= row->total.samples != row->self.samples ||
					    (row->calls.count && row->calls.items[0].total.samples);
			if (row->executions)
				gutter.taken_width = MAX(gutter.taken_width,
							 2 + strlen(phrase_count(row->taken).text));
		}
	}
	return gutter;
}

void gutter_put_titles(struct buffer *out, const struct gutter *gutter)
{
	buffer_printf(out, "%*s", (int)gutter->count_width, gutter->count_title);
	if (gutter->has_self)
		buffer_printf(out, "%*s", SHARE_WIDTH, "Self");
	if (gutter->has_total)
		buffer_printf(out, "%*s", SHARE_WIDTH, "Total");
	if (gutter->taken_width)
		buffer_printf(out, "%*s", (int)gutter->taken_width + SHARE_WIDTH, "Taken");
}

static void put_share(struct buffer *out, const struct gutter *gutter, struct sum sum)
{
	double percent = sum_percent(sum, gutter->whole);
	text_put_styled(out, gutter->screen, text_heat(percent), SHARE_WIDTH,
			sum.samples ? phrase_percent(percent).text : "");
}

void gutter_put(struct buffer *out, const struct gutter *gutter, const struct listing_row *row)
{
	static const struct listing_row blank;
	row = row ?: &blank;
	uint64_t count = gutter->has_self ? row->self.samples : row->total.samples;
	buffer_printf(out, "%*s", (int)gutter->count_width, count ? phrase_count(count).text : "");
	if (gutter->has_self)
		put_share(out, gutter, row->self);
	if (gutter->has_total)
		put_share(out, gutter, row->total);
	if (row->executions)
		buffer_printf(
			out, "%*s%*s", (int)gutter->taken_width, phrase_count(row->taken).text,
			SHARE_WIDTH,
			phrase_percent(100 * (double)row->taken / (double)row->executions).text);
	else if (gutter->taken_width)
		text_pad(out, gutter->taken_width + SHARE_WIDTH);
}
