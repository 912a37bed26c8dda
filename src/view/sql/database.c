#include "view/sql/database.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/inputs.h"

extern const unsigned char sql_schema[];
extern const unsigned long sql_schema_size;

struct error *database_error(sqlite3 *db)
{
	int code = sqlite3_errcode(db);
	if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
		return error_create(EIO, "set TMPDIR to a folder with room, or check `ulimit -f`",
				    "cannot build the database: %s", sqlite3_errmsg(db));
	return error_create(EIO, NULL, "SQLite failed: %s", sqlite3_errmsg(db));
}

struct error *database_execute(sqlite3 *db, const char *sql)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) ? database_error(db) : NULL;
}

struct error *database_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **ret)
{
	return sqlite3_prepare_v2(db, sql, -1, ret, NULL) ? database_error(db) : NULL;
}

static int connect_to(const char *path, int flags, sqlite3 **ret)
{
	// SQLite's memory statistics take a lock for each allocation. After the first time this
	// does nothing.
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	// SQLite gives names such as file:x and :memory: a meaning of their own.
	AUTO_FREE char *plain = path ? xasprintf("%s%s", *path == '/' ? "" : "./", path) : NULL;
	return sqlite3_open_v2(plain ?: ":memory:", ret, flags | SQLITE_OPEN_NOMUTEX, NULL);
}

struct error *database_create(const char *path, size_t page_size, sqlite3 **ret)
{
	if (connect_to(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW, ret))
		return database_error(*ret);
	AUTO_FREE char *sql = xasprintf(
		"PRAGMA page_size = %zu; PRAGMA journal_mode = %s; PRAGMA synchronous = OFF;"
		"BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %.*s COMMIT",
		page_size, path ? "OFF" : "MEMORY", SQL_APPLICATION_ID, SQL_SCHEMA_VERSION,
		(int)sql_schema_size, sql_schema);
	return database_execute(*ret, sql);
}

struct error *database_open(const char *path, sqlite3 **ret)
{
	AUTO_STATEMENT sqlite3_stmt *id = NULL;
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
	inputs_add(fd);
	close(take_fd(&fd)); // closing it later would release SQLite's POSIX locks
	// The file may come from anywhere, so its views get only harmless functions.
	if (connect_to(path, SQLITE_OPEN_READONLY, ret) ||
	    sqlite3_db_config(*ret, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) ||
	    sqlite3_prepare_v2(*ret, "SELECT * FROM pragma_application_id", -1, &id, NULL) ||
	    sqlite3_step(id) != SQLITE_ROW)
		return error_create(EIO, "export it again", "cannot read the database %s: %s", path,
				    sqlite3_errmsg(*ret));
	if (sqlite3_column_int(id, 0) != SQL_APPLICATION_ID)
		return error_create(EMEDIUMTYPE, "open it with sqlite3",
				    "%s is a database that sonde did not write", path);
	return NULL;
}

bool database_is_at(const char *path)
{
	static const char magic[] = "SQLite format 3";
	char start[sizeof(magic)];
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
	return fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
	       memcmp(start, magic, sizeof(magic)) == 0;
}
