// Fills one table, a value at a time: a row ends when each column has had one. Rows go in by the
// batch, since running a statement costs more than adding a row to it. Private to view/sql/.
#pragma once

#include "base/buffer.h"
#include "view/sql/database.h"

struct insert_cell {
	int type; // SQLITE_INTEGER, SQLITE_TEXT or SQLITE_NULL
	int size; // of a text
	int64_t value; // or where the text is in `texts`
};

struct inserter {
	sqlite3 *db;
	const char *table;
	size_t columns;
	sqlite3_stmt *batch; // NULL until the first batch is full
	struct insert_cell *cells, *bound; // of this batch, and of the one before
	size_t count, capacity;
	struct buffer texts;
	struct error *error; // the first; later rows are dropped
};

// The inserter borrows `db` and `table`.
struct inserter insert_begin(sqlite3 *db, const char *table);
// Inserts the remaining rows, and frees the inserter.
MUST_USE struct error *insert_end(struct inserter *rows);

void insert_batch(struct inserter *rows);

static inline void insert_cell(struct inserter *rows, struct insert_cell cell)
{
	rows->cells[rows->count++] = cell;
	if (unlikely(rows->count == rows->capacity))
		insert_batch(rows);
}

// SQLite's integers are signed, so one from 2^63 on keeps its bits and turns negative.
static inline void insert_number(struct inserter *rows, uint64_t number)
{
	insert_cell(rows, (struct insert_cell){ SQLITE_INTEGER, .value = (int64_t)number });
}

// NULL unless it `is_known`.
static inline void insert_if(struct inserter *rows, bool is_known, uint64_t number)
{
	insert_cell(rows, (struct insert_cell){ is_known ? SQLITE_INTEGER : SQLITE_NULL,
						.value = (int64_t)number });
}

// For ids, lines and addresses, where 0 stands for none.
static inline void insert_nonzero(struct inserter *rows, uint64_t number)
{
	insert_if(rows, number, number);
}

// Any bytes, or NULL. ASCII stays as it is, and the rest goes through escape_text().
void insert_text(struct inserter *rows, const char *text);
// For what is known to be valid UTF-8.
void insert_utf8(struct inserter *rows, const char *text, size_t size);
