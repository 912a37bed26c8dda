// A comparison as a table for people.
#include "base/escape.h"
#include "view/diff/comparison.h"
#include "view/diff/describe.h"
#include "view/text/amount.h"

#define DEFAULT_ROWS 12
#define MIN_NAME_WIDTH 24
#define MAX_IMAGE_WIDTH 20
#define STYLE_BETTER "34"

enum diff_column {
	COLUMN_VERDICT,
	COLUMN_DELTA,
	COLUMN_OTHER, // the delta of Total in a table about Self, and the reverse
	COLUMN_GROWTH,
	COLUMN_SHARE_A,
	COLUMN_SHARE_B,
	COLUMN_A,
	COLUMN_B,
	COLUMNS,
};

struct diff_table {
	const struct comparison *c;
	size_t count;
	size_t widths[COLUMNS]; // 0 for one that is left out
	size_t name_width, image_width;
	bool has_scripts; // their files are in the column of images
	struct buffer name, plain;
};

static const struct diff_row *row_at(const struct diff_table *t, size_t index)
{
	return &t->c->rows->items[t->c->order[index]];
}

static const struct change *shown(const struct diff_table *t, const struct diff_row *row)
{
	return t->c->by_total ? &row->total : &row->self;
}

static const struct change *other(const struct diff_table *t, const struct diff_row *row)
{
	return t->c->by_total ? &row->self : &row->total;
}

// The change that the row describes: the chosen one of Self and Total, unless the other has the
// stronger verdict.
static const struct change *described(const struct diff_table *t, const struct diff_row *row)
{
	return diff_other_matters_more(row, t->c->by_total) ? other(t, row) : shown(t, row);
}

static const char *heading(const struct diff_table *t, enum diff_column column)
{
	static const char *const headings[] = { "Verdict", "Self", "Total", "Change",
						"A%",	   "B%",   "A",	    "B" };
	if (t->c->by_total && (column == COLUMN_DELTA || column == COLUMN_OTHER))
		column = column == COLUMN_DELTA ? COLUMN_OTHER : COLUMN_DELTA;
	return headings[column];
}

static struct phrase cell(const struct diff_table *t, const struct diff_row *row,
			  enum diff_column column)
{
	const struct diff *diff = t->c->diff;
	const struct change *change = described(t, row);
	enum side side = column == COLUMN_B || column == COLUMN_SHARE_B ? AFTER : BEFORE;
	const struct phrase none = { "-" };
	switch (column) {
	case COLUMN_VERDICT:
		return phrase_printf("%s%s", diff_verdict_text(diff, change->verdict),
				     change == shown(t, row) ? "" : "*");
	case COLUMN_DELTA:
		return phrase_delta(diff, shown(t, row));
	case COLUMN_GROWTH:
		return phrase_growth(change);
	case COLUMN_OTHER:
		return phrase_delta(diff, other(t, row));
	case COLUMN_A:
	case COLUMN_B:
		return change->samples[side] ?
			       phrase_amount(diff_facts(diff), change->weight[side]) :
			       none;
	default:
		return change->samples[side] ?
			       phrase_percent(change_percent(change, &diff->scale.whole, side)) :
			       none;
	}
}

// These two return escaped text, which lasts until the next call of either.
static const char *name_of(struct diff_table *t, const struct diff_row *row)
{
	const struct diff_rows *rows = t->c->rows;
	t->plain.size = t->name.size = 0;
	if (rows->kind == DIFF_IMAGE)
		buffer_puts(&t->plain, match_image_name(&t->c->diff->match, row->item));
	else
		diff_put_function(&t->plain, t->c->diff, row->item);
	for (; row->parent; row = &rows->items[row->parent]) {
		buffer_puts(&t->plain, " < ");
		diff_put_function(&t->plain, t->c->diff, rows->items[row->parent].item);
	}
	escape_text(&t->name, buffer_text(&t->plain));
	return buffer_text(&t->name);
}

static const char *image_of(struct diff_table *t, const struct diff_row *row)
{
	const struct match *match = &t->c->diff->match;
	t->name.size = 0;
	escape_text(&t->name, match_where(match, row->item));
	return buffer_text(&t->name);
}

static void measure(struct diff_table *t)
{
	t->name_width = strlen("Function");
	t->image_width = t->c->rows->kind == DIFF_FUNCTION ? strlen("Image") : 0;
	for (enum diff_column column = 0; column < COLUMNS; column++)
		t->widths[column] = strlen(heading(t, column)) + 2;
	for (size_t i = 0; i < t->count; i++) {
		for (enum diff_column column = 0; column < COLUMNS; column++) {
			size_t width = strlen(cell(t, row_at(t, i), column).text) + 2;
			t->widths[column] = MAX(t->widths[column], width);
		}
		size_t name = text_width(name_of(t, row_at(t, i)));
		size_t image = t->image_width ? text_width(image_of(t, row_at(t, i))) : 0;
		t->has_scripts |= t->image_width &&
				  t->c->diff->match.functions.items[row_at(t, i)->item].short_file;
		t->name_width = MAX(t->name_width, name);
		t->image_width = MAX(t->image_width, image);
	}
	t->widths[COLUMN_VERDICT] -= 2;
}

// To leave room for names on a narrow screen, drops the amounts and then narrows the images.
static void fit(struct diff_table *t)
{
	size_t screen = t->c->screen.width, figures = 2;
	for (enum diff_column column = 0; column < COLUMNS; column++)
		figures += t->widths[column];
	if (figures + t->name_width + 2 + t->image_width > screen) {
		figures -= t->widths[COLUMN_A] + t->widths[COLUMN_B];
		t->widths[COLUMN_A] = t->widths[COLUMN_B] = 0;
	}
	size_t room = MAX(screen, figures + MIN_NAME_WIDTH) - figures;
	size_t spare = room - MIN(t->name_width, MIN_NAME_WIDTH);
	if (t->name_width + 2 + t->image_width > room)
		t->image_width =
			spare < 10 ? 0 : MIN(t->image_width, MIN(spare - 2, MAX_IMAGE_WIDTH));
	t->name_width = MIN(t->name_width, room - (t->image_width ? t->image_width + 2 : 0));
}

static const char *style_of(const struct change *change)
{
	if (!change_is_real(change))
		return STYLE_FAINT;
	return change->verdict == VERDICT_UP ? STYLE_HOT : STYLE_BETTER;
}

// For a NULL row, the headings.
static void put_row(struct buffer *out, struct diff_table *t, const struct diff_row *row)
{
	static const char *const kinds[] = { "Function", "Image", "Stack" };
	const struct screen *screen = &t->c->screen;
	enum diff_kind kind = t->c->rows->kind;
	text_style(out, screen, row ? style_of(described(t, row)) : STYLE_BOLD);
	for (enum diff_column column = 0; column < COLUMNS; column++) {
		int width = (int)t->widths[column];
		if (width)
			buffer_printf(out, "%*s", column == COLUMN_VERDICT ? -width : width,
				      row ? cell(t, row, column).text : heading(t, column));
	}
	buffer_puts(out, "  ");
	size_t start = out->size;
	const char *language = row && kind == DIFF_FUNCTION ?
				       t->c->diff->match.functions.items[row->item].language :
				       NULL;
	(kind == DIFF_STACK ? text_fit_start : text_name_fitter(language))(
		out, screen, row ? name_of(t, row) : kinds[kind], t->name_width);
	if (t->image_width) {
		text_pad(out, t->name_width + 2 - text_width(buffer_text(out) + start));
		text_fit(out, screen,
			 row		? image_of(t, row) :
			 t->has_scripts ? "File" :
					  "Image",
			 t->image_width);
	}
	text_style(out, screen, NULL);
	buffer_putc(out, '\n');
}

static void put_rest(struct buffer *out, const struct diff_table *t)
{
	size_t real = 0;
	for (size_t i = t->count; i < t->c->count; i++)
		real += change_is_real(described(t, row_at(t, i)));
	if (t->count < t->c->count)
		buffer_printf(out, "(%s, %s with a real change; see --all)\n",
			      phrase_counted(t->c->count - t->count, "more row").text,
			      real ? phrase_count(real).text : "none");
}

static void put_legend(struct buffer *out, const struct diff_table *t)
{
	bool has[VERDICT_DOWN + 1] = { 0 }, has_star = false;
	for (size_t i = 0; i < t->count; i++) {
		const struct change *change = described(t, row_at(t, i));
		has[change->verdict] = true;
		has_star |= change != shown(t, row_at(t, i));
	}
	if (has_star || has[VERDICT_NOISE] || has[VERDICT_DRIFT])
		buffer_putc(out, '\n');
	if (has_star)
		text_labelled(out, &t->c->screen, "*         ",
			      "only in %s, which the rest of the row is about",
			      t->c->by_total ? "Self" : "Total");
	if (has[VERDICT_NOISE])
		text_labelled(out, &t->c->screen, "noise     ",
			      "chance could explain it; more samples show smaller changes");
	if (has[VERDICT_DRIFT])
		text_labelled(
			out, &t->c->screen, "drift     ",
			"not chance, but a faster or slower machine could; see --drift, or count exactly with `sonde calls`");
}

void comparison_write_text(struct output *out, const struct comparison *comparison)
{
	struct diff_table t = { comparison,
				MIN(comparison->count, comparison->limit ?: DEFAULT_ROWS) };
	diff_put_header(&out->text, &comparison->screen, comparison->diff);
	if (!t.count)
		return;
	measure(&t);
	fit(&t);
	buffer_putc(&out->text, '\n');
	put_row(&out->text, &t, NULL);
	for (size_t i = 0; i < t.count && output_drain(out); i++)
		put_row(&out->text, &t, row_at(&t, i));
	put_rest(&out->text, &t);
	put_legend(&out->text, &t);
	buffer_free(&t.name);
	buffer_free(&t.plain);
}
