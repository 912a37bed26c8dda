// The comparison with an earlier capture, judged here so that the page says what `sonde diff` does.
#include <inttypes.h>

#include "view/diff/words.h"
#include "view/web/payload.h"

// A stack with less of the whole than one part in so many is left to its caller.
#define FINEST_PART 100000

static void put_summary(struct buffer *out, const struct diff *diff)
{
	AUTO_BUFFER struct buffer header = { 0 };
	words_put_header(&header, &(struct screen){ SIZE_MAX, .unicode = true }, diff);
	buffer_printf(&header, "Engines   %s and %s\n", diff_facts(diff)->meta.engine,
		      diff->request.profiles[AFTER]->facts.meta.engine);
	buffer_text(&header);
	buffer_puts(out, "\"summary\":[");
	for (char *rest = header.data, *line; (line = strsep(&rest, "\n"));) {
		if (*line)
			payload_put_text(next_item(out), line);
	}
	buffer_puts(out, "],\"verdicts\":[");
	for (enum verdict verdict = VERDICT_SAME; verdict <= VERDICT_DOWN; verdict++)
		payload_put_text(next_item(out), words_verdict(diff, verdict));
	buffer_putc(out, ']');
}

static void put_functions(struct buffer *out, const struct payload *p)
{
	const struct match *match = &p->page->diff->match;
	AUTO_FREE uint32_t *twins = xcalloc(match->functions.count, sizeof(*twins));
	for (size_t number = p->functions.ids.count; --number;)
		twins[match->function_of[AFTER][p->functions.ids.items[number]]] = number;
	buffer_puts(out, ",\"twins\":[");
	for (size_t id = 0; id < match->functions.count; id++)
		buffer_put_decimal(next_item(out), twins[id]);
	buffer_puts(out, "],\"functions\":[");
	vector_for_each(function, &match->functions)
		payload_put_function(out, function->name ?: "",
				     match_image_name(match, function->image), ORIGIN_NONE);
	buffer_putc(out, ']');
}

static void put_row(struct buffer *out, const struct diff_row *row, uint32_t parent)
{
	buffer_printf(next_item(out), "[%u,%u", row->item, parent);
	const struct change *changes[] = { &row->self, &row->total };
	array_for_each(change, changes)
		buffer_printf(out, ",[%" PRIu64 ",%" PRIu64 ",%u]", (*change)->weight[BEFORE],
			      (*change)->weight[AFTER], (*change)->verdict);
	buffer_putc(out, ']');
}

static void put_table(struct buffer *out, const struct diff *diff)
{
	AUTO(diff_rows_free) struct diff_rows rows = diff_sum(diff, DIFF_FUNCTION);
	size_t count;
	AUTO_FREE uint32_t *order = diff_order(&rows, false, &count);
	buffer_puts(out, ",\"rows\":[");
	for (size_t i = 0; i < count; i++)
		put_row(out, &rows.items[order[i]], 0);
	buffer_putc(out, ']');
}

static uint64_t width_of(const struct diff_row *row)
{
	return row->total.weight[BEFORE] + row->total.weight[AFTER];
}

static void put_tree(struct buffer *out, const struct diff *diff)
{
	AUTO(diff_rows_free) struct diff_rows rows = diff_sum(diff, DIFF_STACK);
	AUTO_FREE uint32_t *number = xcalloc(rows.count, sizeof(*number));
	buffer_puts(out, ",\"nodes\":[");
	for (uint32_t i = 0, count = 0; i < rows.count; i++) {
		const struct diff_row *row = &rows.items[i];
		bool has_parent = !row->parent || number[row->parent];
		if (i && (!has_parent || width_of(row) <= width_of(rows.items) / FINEST_PART))
			continue;
		number[i] = count++;
		put_row(out, row, number[row->parent]);
	}
	buffer_putc(out, ']');
}

void payload_put_difference(struct buffer *out, const struct payload *payload)
{
	buffer_putc(out, '{');
	put_summary(out, payload->page->diff);
	put_functions(out, payload);
	put_table(out, payload->page->diff);
	put_tree(out, payload->page->diff);
	buffer_putc(out, '}');
}
