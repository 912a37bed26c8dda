// A comparison as a table for people.
#include "base/escape.h"
#include "view/diff/comparison.h"
#include "view/diff/words.h"
#include "view/text/amount.h"

#define USUAL_ROWS 12
#define NARROWEST_NAME 24
#define WIDEST_IMAGE 20
#define STYLE_BETTER "34"

enum column {
	COLUMN_VERDICT,
	COLUMN_DELTA,
	COLUMN_OTHER, // the delta of the total beside that of self, or the reverse
	COLUMN_GROWTH,
	COLUMN_SHARE_A,
	COLUMN_SHARE_B,
	COLUMN_A,
	COLUMN_B,
	COLUMNS,
};

struct listing {
	const struct comparison *c;
	size_t count;
	size_t widths[COLUMNS]; // 0 for one that is left out
	size_t name_width, image_width;
	struct buffer name, plain;
};

static const struct diff_row *row_at(const struct listing *l, size_t index)
{
	return &l->c->rows->items[l->c->order[index]];
}

static const struct change *shown(const struct listing *l, const struct diff_row *row)
{
	return l->c->by_total ? &row->total : &row->self;
}

static const struct change *other(const struct listing *l, const struct diff_row *row)
{
	return l->c->by_total ? &row->self : &row->total;
}

// What the row is about: the chosen figure, unless the other has more to tell.
static const struct change *telling(const struct listing *l, const struct diff_row *row)
{
	return diff_other_tells(row, l->c->by_total) ? other(l, row) : shown(l, row);
}

static const char *heading(const struct listing *l, enum column column)
{
	static const char *const headings[] = { "Verdict", "Self", "Total", "Change",
						"A%",	   "B%",   "A",	    "B" };
	if (l->c->by_total && (column == COLUMN_DELTA || column == COLUMN_OTHER))
		column = column == COLUMN_DELTA ? COLUMN_OTHER : COLUMN_DELTA;
	return headings[column];
}

static struct phrase cell(const struct listing *l, const struct diff_row *row, enum column column)
{
	const struct diff *diff = l->c->diff;
	const struct change *change = telling(l, row);
	enum side side = column == COLUMN_B || column == COLUMN_SHARE_B ? AFTER : BEFORE;
	struct phrase phrase = { "-" };
	switch (column) {
	case COLUMN_VERDICT:
		snprintf(phrase.text, sizeof(phrase.text), "%s%s",
			 words_verdict(diff, change->verdict), change == shown(l, row) ? "" : "*");
		return phrase;
	case COLUMN_DELTA:
		return phrase_delta(diff, shown(l, row));
	case COLUMN_GROWTH:
		return phrase_growth(change);
	case COLUMN_OTHER:
		return phrase_delta(diff, other(l, row));
	case COLUMN_A:
	case COLUMN_B:
		return change->samples[side] ?
			       phrase_amount(diff_facts(diff), change->weight[side]) :
			       phrase;
	default:
		return change->samples[side] ?
			       phrase_percent(change_percent(change, &diff->scale.whole, side)) :
			       phrase;
	}
}

// These two return escaped text, which lasts until the next call of either.
static const char *name_of(struct listing *l, const struct diff_row *row)
{
	const struct diff_rows *rows = l->c->rows;
	l->plain.size = l->name.size = 0;
	if (rows->kind == DIFF_IMAGE)
		buffer_puts(&l->plain, match_image_name(&l->c->diff->match, row->item));
	else
		words_put_function(&l->plain, l->c->diff, row->item);
	for (; row->parent; row = &rows->items[row->parent]) {
		buffer_puts(&l->plain, " < ");
		words_put_function(&l->plain, l->c->diff, rows->items[row->parent].item);
	}
	escape_text(&l->name, buffer_text(&l->plain));
	return buffer_text(&l->name);
}

static const char *image_of(struct listing *l, const struct diff_row *row)
{
	const struct match *match = &l->c->diff->match;
	l->name.size = 0;
	escape_text(&l->name, match_image_name(match, match->functions.items[row->item].image));
	return buffer_text(&l->name);
}

static void measure(struct listing *l)
{
	l->name_width = strlen("Function");
	l->image_width = l->c->rows->kind == DIFF_FUNCTION ? strlen("Image") : 0;
	for (enum column column = 0; column < COLUMNS; column++)
		l->widths[column] = strlen(heading(l, column)) + 2;
	for (size_t i = 0; i < l->count; i++) {
		for (enum column column = 0; column < COLUMNS; column++) {
			size_t width = strlen(cell(l, row_at(l, i), column).text) + 2;
			l->widths[column] = MAX(l->widths[column], width);
		}
		size_t name = text_width(name_of(l, row_at(l, i)));
		size_t image = l->image_width ? text_width(image_of(l, row_at(l, i))) : 0;
		l->name_width = MAX(l->name_width, name);
		l->image_width = MAX(l->image_width, image);
	}
	l->widths[COLUMN_VERDICT] -= 2;
}

// On a narrow screen the amounts give way to the names, and then the images do.
static void fit(struct listing *l)
{
	size_t screen = l->c->screen.width, figures = 2;
	for (enum column column = 0; column < COLUMNS; column++)
		figures += l->widths[column];
	if (figures + l->name_width + 2 + l->image_width > screen) {
		figures -= l->widths[COLUMN_A] + l->widths[COLUMN_B];
		l->widths[COLUMN_A] = l->widths[COLUMN_B] = 0;
	}
	size_t room = MAX(screen, figures + NARROWEST_NAME) - figures;
	size_t spare = room - MIN(l->name_width, NARROWEST_NAME);
	if (l->name_width + 2 + l->image_width > room)
		l->image_width = spare < 10 ? 0 : MIN(l->image_width, MIN(spare - 2, WIDEST_IMAGE));
	l->name_width = MIN(l->name_width, room - (l->image_width ? l->image_width + 2 : 0));
}

static const char *style_of(const struct change *change)
{
	if (!change_is_real(change))
		return STYLE_FAINT;
	return change->verdict == VERDICT_UP ? STYLE_HOT : STYLE_BETTER;
}

// For a NULL row, the headings.
static void put_row(struct buffer *out, struct listing *l, const struct diff_row *row)
{
	static const char *const kinds[] = { "Function", "Image", "Stack" };
	const struct screen *screen = &l->c->screen;
	enum diff_kind kind = l->c->rows->kind;
	text_style(out, screen, row ? style_of(telling(l, row)) : STYLE_BOLD);
	for (enum column column = 0; column < COLUMNS; column++) {
		int width = (int)l->widths[column];
		if (width)
			buffer_printf(out, "%*s", column == COLUMN_VERDICT ? -width : width,
				      row ? cell(l, row, column).text : heading(l, column));
	}
	buffer_puts(out, "  ");
	size_t start = out->size;
	(kind == DIFF_STACK ? text_fit_start : text_fit_name)(
		out, screen, row ? name_of(l, row) : kinds[kind], l->name_width);
	if (l->image_width) {
		text_pad(out, l->name_width + 2 - text_width(buffer_text(out) + start));
		text_fit(out, screen, row ? image_of(l, row) : "Image", l->image_width);
	}
	text_style(out, screen, NULL);
	buffer_putc(out, '\n');
}

static void put_rest(struct buffer *out, const struct listing *l)
{
	size_t real = 0;
	for (size_t i = l->count; i < l->c->count; i++)
		real += change_is_real(telling(l, row_at(l, i)));
	if (l->count < l->c->count)
		buffer_printf(out, "(%s, %s with a real change; see --all)\n",
			      phrase_counted(l->c->count - l->count, "more row").text,
			      real ? phrase_count(real).text : "none");
}

static void put_key(struct buffer *out, const struct listing *l)
{
	bool has[VERDICT_DOWN + 1] = { 0 }, has_star = false;
	for (size_t i = 0; i < l->count; i++) {
		const struct change *change = telling(l, row_at(l, i));
		has[change->verdict] = true;
		has_star |= change != shown(l, row_at(l, i));
	}
	if (has_star || has[VERDICT_NOISE] || has[VERDICT_DRIFT])
		buffer_putc(out, '\n');
	if (has_star)
		text_paragraph(out, &l->c->screen, "*         ", STYLE_BOLD,
			       l->c->by_total ?
				       "only in Self, which the rest of the row is about" :
				       "only in Total, which the rest of the row is about");
	if (has[VERDICT_NOISE])
		text_paragraph(out, &l->c->screen, "noise     ", STYLE_BOLD,
			       "chance could explain it; more samples show smaller changes");
	if (has[VERDICT_DRIFT])
		text_paragraph(
			out, &l->c->screen, "drift     ", STYLE_BOLD,
			"not chance, but a faster or slower machine could; see --drift, or count exactly with `sonde calls`");
}

void comparison_write_text(struct output *out, const struct comparison *comparison)
{
	struct listing l = { comparison, MIN(comparison->count, comparison->limit ?: USUAL_ROWS) };
	words_put_header(&out->text, &comparison->screen, comparison->diff);
	if (!l.count)
		return;
	measure(&l);
	fit(&l);
	buffer_putc(&out->text, '\n');
	put_row(&out->text, &l, NULL);
	for (size_t i = 0; i < l.count && output_drain(out); i++)
		put_row(&out->text, &l, row_at(&l, i));
	put_rest(&out->text, &l);
	put_key(&out->text, &l);
	buffer_free(&l.name);
	buffer_free(&l.plain);
}
