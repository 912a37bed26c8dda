// Lists the schema of a database: its tables and views, with their columns and summaries.
#pragma once

#include "base/string_set.h"
#include "view/sql/database.h"
#include "view/text/output.h"
#include "view/text/text.h"

// Gives the name, type, summary and columns of each view, and then of each table.
extern const char catalog_query[];

// The same for people.
MUST_USE struct error *catalog_write(struct output *out, const struct screen *screen, sqlite3 *db);

// These two are for suggestions, so a failure only leaves names out. Views count as tables.
struct string_set catalog_tables(sqlite3 *db);
void catalog_add_columns(sqlite3 *db, const char *table, struct string_set *columns);
