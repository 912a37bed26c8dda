// The SQL that a user wrote: any number of statements, and errors that point into them.
#pragma once

#include "view/sql/database.h"

// Start it zeroed but for the first two members, which it borrows.
struct script {
	sqlite3 *db;
	const char *text;
	size_t start, end; // of the latest statement
};

// Whether it has only spaces, semicolons and comments.
bool script_is_empty(const char *text);

// Prepares the next statement, which the caller then owns. *ret is NULL after the last one.
MUST_USE struct error *script_next(struct script *script, sqlite3_stmt **ret);

// Why the latest statement has just failed to run.
ALLOCATES struct error *script_error(const struct script *script);
