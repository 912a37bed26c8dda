#include "view/sql/insert.h"

#include "base/escape.h"

#define BATCH_ROWS 64

struct inserter insert_begin(sqlite3 *db, const char *table)
{
	struct inserter rows = { db, table };
	AUTO_FREE char *sql = xasprintf("SELECT * FROM %s", table);
	AUTO_STATEMENT sqlite3_stmt *all = NULL;
	rows.error = database_prepare(db, sql, &all);
	rows.columns = sqlite3_column_count(all) ?: 1;
	rows.capacity = BATCH_ROWS * rows.columns;
	rows.cells = xcalloc(rows.capacity, sizeof(*rows.cells));
	rows.bound = xcalloc(rows.capacity, sizeof(*rows.bound));
	buffer_reserve(&rows.texts, 1); // a null pointer would bind '' as NULL
	return rows;
}

// A statement for the cells that there are now. OR FAIL spares SQLite from preparing to undo it.
static struct error *prepare(const struct inserter *rows, sqlite3_stmt **ret)
{
	AUTO_BUFFER struct buffer sql = { 0 };
	buffer_printf(&sql, "INSERT OR FAIL INTO %s VALUES (?", rows->table);
	for (size_t i = 1; i < rows->count; i++)
		buffer_puts(&sql, i % rows->columns ? ",?" : "),(?");
	buffer_putc(&sql, ')');
	return database_prepare(rows->db, buffer_text(&sql), ret);
}

static struct error *run_batch(struct inserter *rows)
{
	if (!rows->batch)
		TRY(prepare(rows, &rows->batch));
	for (size_t i = 0; i < rows->count; i++) {
		struct insert_cell cell = rows->cells[i], before = rows->bound[i];
		int number = (int)i + 1, failed;
		if (cell.type == SQLITE_TEXT)
			failed = sqlite3_bind_text(rows->batch, number,
						   rows->texts.data + cell.value, cell.size,
						   SQLITE_STATIC);
		else if (cell.type == before.type && cell.value == before.value)
			continue; // a binding lasts, and many columns hardly change
		else if (cell.type == SQLITE_INTEGER)
			failed = sqlite3_bind_int64(rows->batch, number, cell.value);
		else
			failed = sqlite3_bind_null(rows->batch, number);
		if (failed)
			return database_error(rows->db);
		rows->bound[i] = cell;
	}
	sqlite3_step(rows->batch);
	return sqlite3_reset(rows->batch) ? database_error(rows->db) : NULL;
}

void insert_batch(struct inserter *rows)
{
	if (rows->count && !rows->error)
		rows->error = run_batch(rows);
	rows->count = rows->texts.size = 0;
}

struct error *insert_end(struct inserter *rows)
{
	// The last batch is shorter, and so needs a statement of its own.
	sqlite3_finalize(TAKE(rows->batch));
	memset(rows->bound, 0, rows->capacity * sizeof(*rows->bound));
	insert_batch(rows);
	sqlite3_finalize(rows->batch);
	free(rows->cells);
	free(rows->bound);
	buffer_free(&rows->texts);
	return rows->error;
}

static void end_text(struct inserter *rows, size_t start)
{
	insert_cell(rows, (struct insert_cell){ SQLITE_TEXT, (int)(rows->texts.size - start),
						(int64_t)start });
}

void insert_utf8(struct inserter *rows, const char *text, size_t size)
{
	buffer_put(&rows->texts, text, size);
	end_text(rows, rows->texts.size - size);
}

static size_t span_of(const char *text, bool is_ascii)
{
	size_t size = 0;
	while (text[size] && ((uint8_t)text[size] < 0x80) == is_ascii)
		size++;
	return size;
}

void insert_text(struct inserter *rows, const char *text)
{
	if (!text)
		return insert_if(rows, false, 0);
	size_t start = rows->texts.size;
	for (size_t size; *text; text += size) {
		if ((size = span_of(text, true))) {
			buffer_put(&rows->texts, text, size);
		} else {
			size = span_of(text, false);
			AUTO_FREE char *others = xstrndup(text, size);
			escape_text(&rows->texts, others);
		}
	}
	end_text(rows, start);
}
