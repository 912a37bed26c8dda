// Runs a user's SQL, and writes the rows of each statement as a table, CSV or JSON. Memory use does
// not grow with the number of rows.
#pragma once

#include "view/sql/database.h"
#include "view/text/output.h"
#include "view/text/text.h"

enum result_format {
	RESULT_TEXT,
	RESULT_CSV,
	RESULT_JSON,
};

// It stops at the first statement that fails, and leaves the rows so far in `out`.
MUST_USE struct error *result_write(struct output *out, const struct screen *screen,
				    enum result_format format, sqlite3 *db, const char *text);
