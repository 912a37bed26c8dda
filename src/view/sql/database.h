// sonde's SQLite database: schema.sql, made empty or opened from a file that an export wrote. Use a
// connection from one thread at a time.
#pragma once

#include <sqlite3.h>

#include "base/error.h"

#define SQL_APPLICATION_ID 0x736f6e64 // "sond"
#define SQL_SCHEMA_VERSION 1

// Makes the tables and views, in memory or in the empty file at `path`. Nothing is journalled, so
// the file is of no use after an error. Like database_open(), it sets *ret even if it fails.
MUST_USE struct error *database_create(const char *path, size_t page_size, sqlite3 **ret);
// Opens a file read-only. It fails unless sonde wrote it.
MUST_USE struct error *database_open(const char *path, sqlite3 **ret);

// Whether `path` is a regular file that starts as any SQLite database does.
bool database_is_at(const char *path);

// For sonde's own SQL, so a failure is reported as a problem of the system and not of a query.
MUST_USE struct error *database_execute(sqlite3 *db, const char *sql);
MUST_USE struct error *database_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **ret);
// The connection's latest failure.
ALLOCATES struct error *database_error(sqlite3 *db);

// Never NULL. It lasts until the statement's next step.
static inline const char *column_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column) ?: "";
}

#define AUTO_DATABASE AUTO(database_cleanup)
#define AUTO_STATEMENT AUTO(statement_cleanup)

static inline void database_cleanup(sqlite3 **db)
{
	sqlite3_close(*db);
}

static inline void statement_cleanup(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}
