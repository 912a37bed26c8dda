#include "view/annotate/folding.h"

#define HOT_PERCENT 0.5
#define CONTEXT_ROWS 3
#define MAX_TAIL 8

// The threshold is HOT_PERCENT, or half of the hottest row's share if that is less. Otherwise a
// long function with an even cost would have no hot row.
static void raise_threshold(double *threshold, struct sum sum, struct sum whole)
{
	*threshold = MAX(*threshold, MIN(sum_percent(sum, whole) / 2, HOT_PERCENT));
}

struct folding folding_for(const struct listing *listing, const struct listing_parts *parts,
			   bool keeps_all)
{
	struct folding folding = { listing, parts == &listing->code, keeps_all };
	vector_for_each(part, parts) {
		vector_for_each(row, &part->rows) {
			raise_threshold(&folding.hot_self, row->self, listing->self);
			raise_threshold(&folding.hot_total, row->total, listing->total);
		}
	}
	return folding;
}

static bool reaches(double threshold, struct sum sum, struct sum whole)
{
	return sum.samples && sum_percent(sum, whole) >= threshold;
}

static bool is_hot(const struct folding *folding, const struct listing_row *row)
{
	return row && (reaches(folding->hot_self, row->self, folding->listing->self) ||
		       reaches(folding->hot_total, row->total, folding->listing->total));
}

bool folding_keeps(const struct folding *folding, const struct listing_part *part)
{
	if (folding->keeps_all)
		return part->rows.count && (part->total.samples || folding->is_code);
	vector_for_each(row, &part->rows) {
		if (is_hot(folding, row))
			return true;
	}
	return false;
}

// Without the binary, a row of a capture of branches may have branches or calls and nothing else.
static bool has_counts(const struct listing_row *row)
{
	return row->total.samples || row->executions || row->calls.count;
}

// A function's last instruction need not be on its last line, so look a little further for a brace
// that lines up with its declaration. A script has rows only where it was sampled, so there all the
// lines that are indented further count too.
static uint64_t closing_line(const struct listing_part *part, uint64_t last)
{
	AUTO_BUFFER struct buffer text = { 0 };
	source_text_put_line(&text, &part->source->text, part->start);
	size_t indent = strspn(buffer_text(&text), " ");
	uint64_t end = part->is_script ? part->source->text.starts.count + 1 : last + MAX_TAIL;
	for (uint64_t line = last; last > part->start && line < end; line++) {
		text.size = 0;
		source_text_put_line(&text, &part->source->text, line);
		size_t depth = strspn(buffer_text(&text), " ");
		if (text.data[depth] && depth <= indent)
			return text.data[depth] == '}' ? line : last;
		if (text.data[depth] && part->is_script)
			last = line;
	}
	return last;
}

static void add_text_rows(struct shown_rows *rows, const struct listing_part *part)
{
	uint64_t next = part->start, end = part->source->text.starts.count + 1;
	vector_for_each(row, &part->rows) {
		for (; next && next < MIN(row->position, end); next++)
			vector_push(rows, (struct shown_row){ NULL, next });
		if (row->position || has_counts(row))
			vector_push(rows, (struct shown_row){ row, row->position });
		next = row->position ? row->position + 1 : next;
	}
	for (uint64_t last = next ? closing_line(part, next - 1) : 0; next && next <= last; next++)
		vector_push(rows, (struct shown_row){ NULL, next });
}

struct shown_rows folding_rows(const struct folding *folding, const struct listing_part *part)
{
	struct shown_rows rows = { 0 };
	if (listing_has_text(part->source)) {
		add_text_rows(&rows, part);
	} else {
		vector_for_each(row, &part->rows) {
			if (has_counts(row) || folding->is_code)
				vector_push(&rows, (struct shown_row){ row, row->position });
		}
	}
	for (size_t i = 0; i < rows.count; i++) {
		if (!folding->keeps_all && !is_hot(folding, rows.items[i].row))
			continue;
		size_t end = MIN(i + CONTEXT_ROWS + 1, rows.count);
		for (size_t near = i - MIN(i, CONTEXT_ROWS); near < end; near++)
			rows.items[near].is_kept = true;
	}
	return rows;
}
