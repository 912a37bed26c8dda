#include "view/sql/result.h"

#include <math.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/string_set.h"
#include "view/sql/script.h"

#define GAP 2
#define MEASURED_ROWS 10000 // the rows that decide the widths; later rows stream
#define MIN_COLUMN_WIDTH 12
#define MAX_PADDING 100 // one huge value must not pad every line

struct result_column {
	size_t width;
	bool has_text; // if not, it is aligned to the right and never shortened
};

// The rows of one statement.
struct result {
	struct output *out;
	const struct screen *screen;
	sqlite3_stmt *statement;
	int count; // of columns
	struct result_column *columns;
	struct buffer value;
	bool has_ended;
};

static bool next_row(struct result *r)
{
	r->has_ended =
		r->has_ended || !output_drain(r->out) || sqlite3_step(r->statement) != SQLITE_ROW;
	return !r->has_ended;
}

static bool is_text(const struct result *r, int column)
{
	int type = sqlite3_column_type(r->statement, column);
	return type == SQLITE_TEXT || type == SQLITE_BLOB;
}

// A value as a string that has yet to be escaped. A blob is in hexadecimal, and NULL is empty.
static const char *value_of(struct result *r, int column)
{
	bool is_blob = sqlite3_column_type(r->statement, column) == SQLITE_BLOB;
	const char *bytes = column_text(r->statement, column);
	size_t size = sqlite3_column_bytes(r->statement, column);
	if (!is_blob && strlen(bytes) == size)
		return bytes;
	r->value.size = 0;
	for (size_t i = 0; i < size; i++) {
		if (is_blob || !bytes[i])
			buffer_printf(&r->value, "%s%02x", is_blob ? "" : "\\x", (uint8_t)bytes[i]);
		else
			buffer_putc(&r->value, bytes[i]);
	}
	return buffer_text(&r->value);
}

// SQLite's own text has 15 digits, which may not read back as the same number.
static void put_real(struct buffer *out, double number, const char *text)
{
	if (isinf(number))
		buffer_puts(out, number < 0 ? "-1e999" : "1e999");
	else if (strtod(text, NULL) == number)
		buffer_puts(out, text);
	else
		buffer_printf(out, "%.17g", number);
}

static void put_for_scripts(struct result *r, int column, bool is_json)
{
	struct buffer *out = &r->out->text;
	switch (sqlite3_column_type(r->statement, column)) {
	case SQLITE_NULL:
		if (is_json)
			json_put_null(out);
		return;
	case SQLITE_INTEGER:
		return buffer_put_signed(out, sqlite3_column_int64(r->statement, column));
	case SQLITE_FLOAT:
		return put_real(out, sqlite3_column_double(r->statement, column),
				column_text(r->statement, column));
	default:
		return (is_json ? json_put_text : escape_csv)(out, value_of(r, column));
	}
}

static const char *name_of(const struct result *r, int column)
{
	return sqlite3_column_name(r->statement, column) ?: "";
}

static void write_csv(struct result *r)
{
	struct buffer *out = &r->out->text;
	for (int i = 0; i < r->count; i++) {
		escape_csv(out, name_of(r, i));
		buffer_putc(out, i + 1 < r->count ? ',' : '\n');
	}
	while (next_row(r)) {
		for (int i = 0; i < r->count; i++) {
			size_t start = out->size;
			put_for_scripts(r, i, false);
			if (r->count == 1 && out->size == start)
				buffer_puts(out, "\"\""); // readers skip an empty line
			buffer_putc(out, i + 1 < r->count ? ',' : '\n');
		}
	}
}

// Readers keep one member of each name, so a second `id` becomes `id:1`, as in a view.
static struct string_set json_keys(const struct result *r)
{
	struct string_set keys = { 0 };
	AUTO_BUFFER struct buffer key = { 0 };
	for (int i = 0; i < r->count; i++) {
		for (int repeat = 0; keys.strings.count == (size_t)i; repeat++) {
			AUTO_FREE char *name =
				xasprintf(repeat ? "%s:%d" : "%s", name_of(r, i), repeat);
			key.size = 0;
			escape_json_bytes(&key, name, strlen(name));
			string_set_add(&keys, buffer_text(&key));
		}
	}
	return keys;
}

static void write_json(struct result *r)
{
	AUTO(string_set_free) struct string_set keys = json_keys(r);
	struct json json = json_start(&r->out->text, JSON_SPACED);
	json_array(&json, "rows");
	json_multiline(&json);
	while (next_row(r)) {
		json_object(&json, NULL);
		for (int i = 0; i < r->count; i++) {
			json_next(&json, string_set_text(&keys, i + 1));
			put_for_scripts(r, i, true);
		}
		json_end(&json);
	}
	json_end(&json);
	json_finish(&json);
}

// Appends the current row, or the headings, to `cells`: escaped, with a NUL after each.
static void keep_row(struct result *r, struct buffer *cells, bool is_heading, bool measures)
{
	for (int i = 0; i < r->count; i++) {
		struct result_column *column = &r->columns[i];
		size_t start = cells->size;
		column->has_text |= measures && !is_heading && is_text(r, i);
		escape_text(cells, is_heading ? name_of(r, i) : value_of(r, i));
		buffer_putc(cells, '\0');
		size_t width = measures ? text_width(cells->data + start) : 0;
		column->width = MAX(column->width, width);
	}
}

// Narrows the widest columns of text until the table fits, or until that would make it useless.
static void fit_columns(struct result *r)
{
	size_t limit = r->screen->width, used = GAP * (size_t)(r->count - 1);
	for (struct result_column *column = r->columns; column < r->columns + r->count; column++) {
		column->width = MIN(column->width, limit == SIZE_MAX ? MAX_PADDING : limit);
		used += column->width;
	}
	for (; used > limit; used--) {
		struct result_column *widest = NULL;
		for (struct result_column *column = r->columns; column < r->columns + r->count;
		     column++) {
			if (column->has_text &&
			    column->width > (widest ? widest->width : MIN_COLUMN_WIDTH))
				widest = column;
		}
		if (!widest)
			break;
		widest->width--;
	}
}

// Writes a row of what keep_row() kept, and returns the next.
static const char *put_row(struct result *r, const char *cell)
{
	struct buffer *out = &r->out->text;
	size_t owed = 0; // spaces, which are left out at the end of a line
	for (int i = 0; i < r->count; i++, cell += strlen(cell) + 1) {
		struct result_column column = r->columns[i];
		size_t spare = column.width - MIN(text_width(cell), column.width);
		owed += column.has_text ? 0 : spare;
		if (*cell) {
			bool shortens = column.has_text && r->screen->width != SIZE_MAX;
			text_pad(out, owed);
			text_fit(out, r->screen, cell, shortens ? column.width : SIZE_MAX);
			owed = 0;
		}
		owed += GAP + (column.has_text ? spare : 0);
	}
	return cell;
}

static void write_text(struct result *r)
{
	struct buffer *out = &r->out->text;
	AUTO_FREE struct result_column *columns = r->columns = xcalloc(r->count, sizeof(*columns));
	AUTO_BUFFER struct buffer cells = { 0 };
	keep_row(r, &cells, true, true);
	size_t kept = 0;
	for (; kept < MEASURED_ROWS && next_row(r); kept++)
		keep_row(r, &cells, false, true);
	fit_columns(r);

	text_style(out, r->screen, STYLE_BOLD);
	const char *row = put_row(r, buffer_text(&cells));
	text_style(out, r->screen, NULL);
	buffer_putc(out, '\n');
	for (; kept; kept--) {
		row = put_row(r, row);
		buffer_putc(out, '\n');
	}
	while (next_row(r)) {
		cells.size = 0;
		keep_row(r, &cells, false, false);
		put_row(r, cells.data);
		buffer_putc(out, '\n');
	}
}

struct error *result_write(struct output *out, const struct screen *screen,
			   enum result_format format, sqlite3 *db, const char *text)
{
	static void (*const writers[])(struct result *) = {
		[RESULT_TEXT] = write_text,
		[RESULT_CSV] = write_csv,
		[RESULT_JSON] = write_json,
	};
	struct script script = { db, text };
	for (size_t written = 0; output_push(out);) {
		AUTO_STATEMENT sqlite3_stmt *statement = NULL;
		TRY(script_next(&script, &statement));
		if (!statement)
			break;
		struct result result = { out, screen, statement, sqlite3_column_count(statement) };
		if (result.count) {
			buffer_puts(&out->text, written++ && format != RESULT_JSON ? "\n" : "");
			writers[format](&result);
			buffer_free(&result.value);
		}
		while (next_row(&result))
			continue;
		if (sqlite3_reset(statement))
			return script_error(&script);
	}
	return NULL;
}
