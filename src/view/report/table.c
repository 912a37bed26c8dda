#include "view/report/table.h"

#include <inttypes.h>

#include "base/escape.h"
#include "capture/branches.h"
#include "view/report/count_columns.h"

#define MAX_COLUMNS 4
#define GAP 2
#define NUMBER_WIDTH 7
#define COUNT_WIDTH 10
#define MIN_COLUMN_WIDTH 8
#define INDENT_WIDTH 2

enum table_cell {
	CELL_NONE,
	CELL_FUNCTION,
	CELL_IMAGE,
	CELL_PATH,
	CELL_LINE,
	CELL_ADDRESS,
	CELL_THREAD,
	CELL_PROCESS,
	CELL_TID,
	CELL_PID,
	CELL_HOST,
	CELL_CPU,
	CELL_KIND,
	CELL_FROM,
	CELL_TO,
};

static const char *const headings[] = {
	[CELL_FUNCTION] = "Function", [CELL_IMAGE] = "Image",	  [CELL_PATH] = "Path",
	[CELL_LINE] = "Line",	      [CELL_ADDRESS] = "Address", [CELL_THREAD] = "Thread",
	[CELL_PROCESS] = "Process",   [CELL_TID] = "TID",	  [CELL_PID] = "PID",
	[CELL_HOST] = "Host",	      [CELL_CPU] = "CPU",	  [CELL_KIND] = "Kind",
	[CELL_FROM] = "From",	      [CELL_TO] = "To",
};

static const enum table_cell layouts[][MAX_COLUMNS] = {
	[ROW_FUNCTION] = { CELL_FUNCTION, CELL_IMAGE },
	[ROW_IMAGE] = { CELL_IMAGE, CELL_PATH },
	[ROW_LINE] = { CELL_LINE, CELL_FUNCTION, CELL_IMAGE },
	[ROW_ADDRESS] = { CELL_ADDRESS, CELL_FUNCTION, CELL_IMAGE },
	[ROW_THREAD] = { CELL_TID, CELL_THREAD, CELL_PROCESS, CELL_HOST },
	[ROW_PROCESS] = { CELL_PID, CELL_PROCESS, CELL_HOST },
	[ROW_COMM] = { CELL_PROCESS },
	[ROW_CPU] = { CELL_CPU },
	[ROW_BRANCH] = { CELL_KIND, CELL_FROM, CELL_TO },
};

// The indentation of a row of a tree. An only child stands straight below its parent, so
// that a deep chain of calls does not run off the screen.
struct tree_indent {
	uint32_t level; // how many of it and its ancestors have siblings
	bool is_fork; // it has siblings
	bool is_last;
};

struct writer {
	const struct screen *screen;
	const struct table *table;
	const enum table_cell *cells;
	size_t columns, widths[MAX_COLUMNS];
	bool has_scripts; // some row is in a script's file
	struct count_columns counts; // its width is 0 unless the counts are exact
	struct tree_indent *indents; // by row; NULL unless it is a tree
	VECTOR(bool) continues; // by level: whether more siblings follow at that level
	struct buffer text, suffix, fitted;
};

static struct tree_indent *find_indents(const struct table *table)
{
	struct tree_indent *indents = xcalloc(table->count + 1, sizeof(*indents));
	VECTOR(size_t) path = { 0 }; // the latest row at each depth
	for (size_t i = 0; i < table->count; i++) {
		uint32_t depth = table->rows->items[i].depth;
		indents[i].is_last = true;
		if (depth < path.count) {
			indents[path.items[depth]] = (struct tree_indent){ .is_fork = true };
			indents[i].is_fork = true;
		}
		vector_resize(&path, depth + 1);
		path.items[depth] = i;
	}
	for (size_t i = 0; i < table->count; i++) {
		uint32_t depth = table->rows->items[i].depth;
		indents[i].level =
			(depth ? indents[path.items[depth - 1]].level : 0) + indents[i].is_fork;
		path.items[depth] = i;
	}
	vector_free(&path);
	return indents;
}

// Draws the lines to the left of a row, or the innermost that fit. Returns their width.
static size_t put_indent(struct buffer *out, struct writer *w, const struct tree_indent *indent,
			 size_t room)
{
	static const char *const ascii[] = { "  ", "| ", "`-", "|-" };
	static const char *const boxes[] = { "  ", "\u2502 ", "\u2514\u2500", "\u251c\u2500" };
	vector_resize(&w->continues, indent->level);
	if (indent->is_fork)
		*vector_last(&w->continues) = !indent->is_last;
	size_t shown = MIN(indent->level, room / INDENT_WIDTH);
	text_style(out, w->screen, STYLE_FAINT);
	for (size_t i = indent->level - shown; i < indent->level; i++) {
		size_t piece =
			2 * (indent->is_fork && i + 1 == indent->level) + w->continues.items[i];
		if (i && i == indent->level - shown)
			buffer_puts(out, "<<");
		else
			buffer_puts(out, w->screen->unicode ? boxes[piece] : ascii[piece]);
	}
	text_style(out, w->screen, NULL);
	return shown * INDENT_WIDTH;
}

const struct profile_function *table_function(const struct table *table, uint32_t item)
{
	if (table->rows->kind == ROW_FUNCTION)
		return &table->profile->functions.items[item];
	return profile_function_at(table->profile, item);
}

const struct profile_image *table_image(const struct table *table, uint32_t item)
{
	if (table->rows->kind != ROW_IMAGE)
		item = table_function(table, item)->image;
	return &table->profile->images.items[item];
}

static void put_source_line(struct buffer *out, const struct profile *profile, uint32_t id)
{
	const struct profile_place *place = &profile->places.items[id];
	const struct profile_function *function = profile_function_at(profile, id);
	if (function->short_file && place->file == function->file)
		escape_text(out, function->short_file);
	else
		escape_text(out, place->file ? base_name(place->file) : "?");
	if (place->file && place->line)
		buffer_printf(out, ":%u", place->line);
}

static void put_value(struct buffer *out, const struct table *table, enum table_cell cell,
		      uint32_t item)
{
	const struct profile *profile = table->profile;
	switch (cell) {
	case CELL_FUNCTION:
		return escape_text(out, table_function(table, item)->name);
	case CELL_IMAGE:
		if (table->rows->kind == ROW_FUNCTION)
			return escape_text(
				out, profile_where_exactly(profile, table_function(table, item)));
		return escape_text(out, table_image(table, item)->label);
	case CELL_PATH:
		return escape_text(out, table_image(table, item)->path);
	case CELL_LINE:
		return put_source_line(out, profile, item);
	case CELL_ADDRESS:
		if (table_image(table, item)->language)
			return put_source_line(out, profile, item);
		return buffer_printf(out, "0x%" PRIx64, profile->places.items[item].address);
	case CELL_THREAD:
		return escape_text(out, profile->tasks.items[item].comm);
	case CELL_PROCESS:
		return escape_text(out, profile->tasks.items[item].process_comm);
	case CELL_HOST:
		return escape_text(out, profile->tasks.items[item].host);
	case CELL_TID:
		return buffer_printf(out, "%u", profile->tasks.items[item].tid);
	case CELL_PID:
		return buffer_printf(out, "%u", profile->tasks.items[item].pid);
	case CELL_KIND:
		return buffer_puts(out,
				   branch_kind_names[profile->exact.branches.items[item].kind]);
	default:
		return buffer_printf(out, "%u", item);
	}
}

// Fits `text`, which is a function's name, and `suffix` after it.
static const char *fit_function(struct writer *w, const char *language, size_t width)
{
	size_t room = MIN(text_width(buffer_text(&w->suffix)), width / 2);
	text_name_fitter(language)(&w->fitted, w->screen, buffer_text(&w->text), width - room);
	text_fit(&w->fitted, w->screen, w->suffix.data,
		 width - text_width(buffer_text(&w->fitted)));
	return buffer_text(&w->fitted);
}

// The function of a branch's target is named only if it differs from that of its source.
static const char *branch_text(struct writer *w, enum table_cell cell, uint32_t item, size_t width)
{
	const struct profile *profile = w->table->profile;
	const struct exact_branch *branch = &profile->exact.branches.items[item];
	uint32_t id = cell == CELL_FROM ? branch->from : branch->to;
	uint32_t function = profile_real_function(profile, id);
	bool is_named =
		cell == CELL_FROM || function != profile_real_function(profile, branch->from);
	const struct profile_place *place = &profile->places.items[id];
	struct buffer *where = is_named ? &w->suffix : &w->text;
	if (is_named)
		escape_text(&w->text, profile->functions.items[function].name);
	if (!place->file || w->screen->width == SIZE_MAX)
		buffer_printf(where, "%s0x%" PRIx64, w->text.size ? " " : "", place->address);
	if (place->file) {
		buffer_puts(where, w->text.size ? " " : "");
		put_source_line(where, profile, id);
	}
	// To save room, leave out the file's name if it is the function's own file.
	const char *own_file = profile->functions.items[function].file;
	if (is_named && place->line && (own_file ? place->file == own_file : !place->outer) &&
	    text_width(buffer_text(&w->text)) + text_width(buffer_text(&w->suffix)) > width) {
		w->suffix.size = 0;
		buffer_printf(&w->suffix, ":%u", place->line);
	}
	return fit_function(w, profile->functions.items[function].language, width);
}

// The text of a cell in at most `width` columns, valid until the next call.
static const char *cell_text(struct writer *w, size_t column, const struct row *row, size_t width)
{
	w->text.size = w->suffix.size = w->fitted.size = 0;
	if (w->cells[column] == CELL_FROM || w->cells[column] == CELL_TO)
		return branch_text(w, w->cells[column], row->item, width);
	put_value(&w->text, w->table, w->cells[column], row->item);
	if (w->cells[column] != CELL_FUNCTION) {
		// A library's name ends in its version, which can be cut. A longer label ends in
		// the part that makes it unique, so it loses its middle instead.
		const struct profile_image *image =
			w->cells[column] == CELL_IMAGE ? table_image(w->table, row->item) : NULL;
		if (image && image->label == image->name && !image->language)
			text_fit_start(&w->fitted, w->screen, buffer_text(&w->text), width);
		else
			text_fit(&w->fitted, w->screen, buffer_text(&w->text), width);
		return buffer_text(&w->fitted);
	}
	// Every row of a script has its file in another column.
	const struct profile_function *function = table_function(w->table, row->item);
	if (function->qualifier && !function->short_file) {
		buffer_puts(&w->suffix, " (");
		escape_text(&w->suffix, function->qualifier);
		buffer_putc(&w->suffix, ')');
	}
	if (row->abridged)
		buffer_puts(&w->suffix, " (as above)");
	return fit_function(w, function->language, width);
}

// The column with the highest score is narrowed next. Function names are narrowed last, and
// addresses never.
static size_t shrink_score(const struct writer *w, size_t column)
{
	enum table_cell cell = w->cells[column];
	if (cell == CELL_ADDRESS || cell == CELL_KIND || w->widths[column] <= MIN_COLUMN_WIDTH)
		return 0;
	if (cell == CELL_FUNCTION)
		return 2 * w->widths[column];
	// A script's file says more than the name of a library.
	bool has_script =
		w->has_scripts && (cell == CELL_LINE || w->table->rows->kind == ROW_FUNCTION);
	return (has_script ? 3 : 5) * w->widths[column];
}

// Sample counts are only estimates. Other measures are exact, so their counts get a column.
static bool shows_count(const struct writer *w)
{
	return w->table->profile->facts.measure.method != MEASURE_SAMPLED &&
	       row_kind_is_code(w->table->rows->kind);
}

// With samples of only one state, the column would say nothing.
static bool shows_waiting(const struct writer *w)
{
	struct sum selected = w->table->profile->selected;
	return selected.waiting_samples && selected.waiting_samples < selected.samples;
}

static const char *heading_of(const struct writer *w, size_t column)
{
	bool has_files = w->has_scripts && w->table->rows->kind == ROW_FUNCTION;
	return has_files && w->cells[column] == CELL_IMAGE ? "File" : headings[w->cells[column]];
}

static bool has_scripts(const struct table *table)
{
	enum row_kind kind = table->rows->kind;
	for (size_t i = 0; row_kind_is_code(kind) && kind != ROW_IMAGE && i < table->count; i++) {
		if (table_function(table, table->rows->items[i].item)->short_file)
			return true;
	}
	return false;
}

static void choose_widths(struct writer *w)
{
	// With no limit, one huge name must not pad every line: it just overflows its column.
	const size_t widest = w->screen->width == SIZE_MAX ? 100 : w->screen->width;
	size_t used = 2 * NUMBER_WIDTH + 1 + (shows_count(w) ? COUNT_WIDTH : 0);
	used += shows_waiting(w) ? NUMBER_WIDTH + 1 : 0;
	used = w->counts.width ?: used;
	for (size_t c = 0; c < w->columns; c++) {
		size_t width = strlen(heading_of(w, c));
		for (size_t i = 0; i < w->table->count && width < widest; i++) {
			size_t own =
				text_width(cell_text(w, c, &w->table->rows->items[i], SIZE_MAX));
			own += w->indents && c == 0 ? w->indents[i].level * INDENT_WIDTH : 0;
			width = MAX(width, own);
		}
		w->widths[c] = MIN(width, widest);
		used += GAP + w->widths[c];
	}
	for (; used > w->screen->width; used--) {
		size_t narrowed = 0;
		for (size_t c = 1; c < w->columns; c++)
			narrowed = shrink_score(w, c) > shrink_score(w, narrowed) ? c : narrowed;
		if (!shrink_score(w, narrowed))
			break;
		w->widths[narrowed]--;
	}
}

static void put_percent(struct buffer *out, const struct writer *w, struct sum sum,
			bool is_coloured)
{
	double percent = sum_percent(sum, w->table->profile->selected);
	text_style(out, w->screen, is_coloured ? text_heat(percent) : NULL);
	buffer_printf(out, "%*s", NUMBER_WIDTH, sum.samples ? phrase_percent(percent).text : "-");
	text_style(out, w->screen, NULL);
}

static void put_shares(struct buffer *out, const struct writer *w, const struct row *row)
{
	put_percent(out, w, row->self, true);
	buffer_putc(out, ' ');
	if (row_kind_is_code(w->table->rows->kind))
		put_percent(out, w, row->total, false);
	else
		buffer_printf(out, "%*" PRIu64, NUMBER_WIDTH, row->self.samples);
	if (shows_waiting(w)) {
		buffer_putc(out, ' ');
		put_percent(out, w, sum_waiting(row->total), false);
	}
	if (shows_count(w))
		buffer_printf(out, " %*s", COUNT_WIDTH - 1, phrase_count(row->total.samples).text);
}

static void put_row(struct buffer *out, struct writer *w, size_t index)
{
	const struct row *row = &w->table->rows->items[index];
	if (w->counts.width)
		count_columns_put(out, &w->counts, row);
	else
		put_shares(out, w, row);
	for (size_t c = 0; c < w->columns; c++) {
		size_t limit = w->screen->width == SIZE_MAX ? SIZE_MAX : w->widths[c], used = 0;
		text_pad(out, GAP);
		if (w->indents && c == 0)
			used = put_indent(out, w, &w->indents[index], limit / 2);
		const char *text = cell_text(w, c, row, limit - used);
		buffer_puts(out, text);
		used += text_width(text);
		text_pad(out, w->widths[c] - MIN(used, w->widths[c]));
	}
	text_end_line(out);
}

static void put_share_headings(struct buffer *out, const struct writer *w)
{
	const char *counted = w->table->profile->facts.measure.heading;
	buffer_printf(out, "%*s %*s", NUMBER_WIDTH, "Self", NUMBER_WIDTH,
		      row_kind_is_code(w->table->rows->kind) ? "Total" : counted);
	if (shows_waiting(w))
		buffer_printf(out, " %*s", NUMBER_WIDTH, "Waiting");
	if (shows_count(w))
		buffer_printf(out, "%*s", COUNT_WIDTH, counted);
}

static void put_headings(struct buffer *out, const struct writer *w)
{
	text_style(out, w->screen, STYLE_BOLD);
	if (w->counts.width)
		count_columns_put(out, &w->counts, NULL);
	else
		put_share_headings(out, w);
	for (size_t c = 0; c < w->columns; c++) {
		text_pad(out, GAP);
		buffer_printf(out, "%-*s", c + 1 < w->columns ? (int)w->widths[c] : 0,
			      heading_of(w, c));
	}
	text_style(out, w->screen, NULL);
	buffer_putc(out, '\n');
}

void table_write(struct output *out, const struct screen *screen, const struct table *table)
{
	struct writer w = { screen, table, layouts[table->rows->kind] };
	while (w.columns < MAX_COLUMNS && w.cells[w.columns])
		w.columns++;
	w.columns -= w.cells[w.columns - 1] == CELL_HOST && !table_shows_hosts(table);
	AUTO_FREE struct tree_indent *indents = w.indents =
		table->is_tree ? find_indents(table) : NULL;
	w.counts = (struct count_columns){ screen, table->profile, table->rows, table->is_tree };
	if (profile_form(table->profile)->has_counts)
		count_columns_choose(&w.counts, table->count);
	w.has_scripts = has_scripts(table);
	choose_widths(&w);
	put_headings(&out->text, &w);
	for (size_t i = 0; i < table->count && output_drain(out); i++)
		put_row(&out->text, &w, i);
	vector_free(&w.continues);
	buffer_free(&w.text);
	buffer_free(&w.suffix);
	buffer_free(&w.fitted);
}
