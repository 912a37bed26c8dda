// The tables are found in the bytecode that EXPLAIN shows. An authorizer would be simpler, but is
// not called for a table that only a USING clause reads, which would then be silently empty.
#include "view/sql/needed_tables.h"

#include "base/map.h"
#include "view/sql/script.h"

// A statement that runs for longer on empty tables may be waiting for rows, and never end.
#define MAX_INSTRUCTIONS 1000000

enum {
	EXPLAIN_OPCODE = 1,
	EXPLAIN_P1,
	EXPLAIN_P2,
	EXPLAIN_P3
};

struct table_probe {
	sqlite3 *db;
	struct id_map by_page; // the table_set for each root page
	table_set needed;
	bool schema_is_exact; // the schema is what it will be at this point of the real run
};

static void table_probe_deinit(struct table_probe *probe)
{
	sqlite3_close(probe->db);
	id_map_free(&probe->by_page);
}

static struct error *find_pages(struct table_probe *probe)
{
	AUTO_STATEMENT sqlite3_stmt *pages = NULL;
	TRY(database_prepare(probe->db, "SELECT rootpage, tbl_name FROM sqlite_schema", &pages));
	while (sqlite3_step(pages) == SQLITE_ROW)
		*id_map_put(&probe->by_page, sqlite3_column_int64(pages, 0)) =
			tables_named(column_text(pages, 1));
	return sqlite3_reset(pages) ? database_error(probe->db) : NULL;
}

// Adds the tables that the statement opens to `needed`. Returns whether it creates a table or a
// view.
static bool read_program(struct table_probe *probe, sqlite3_stmt *statement)
{
	AUTO_FREE char *sql = xasprintf("EXPLAIN %s", sqlite3_sql(statement));
	AUTO_STATEMENT sqlite3_stmt *program = NULL;
	if (sqlite3_prepare_v2(probe->db, sql, -1, &program, NULL)) {
		probe->needed = ALL_TABLES;
		return false;
	}
	bool defines = false;
	while (sqlite3_step(program) == SQLITE_ROW) {
		const char *opcode = column_text(program, EXPLAIN_OPCODE);
		bool opens = string_equal(opcode, "OpenRead") ||
			     string_equal(opcode, "OpenWrite") || string_equal(opcode, "ReopenIdx");
		const table_set *table =
			id_map_get(&probe->by_page, sqlite3_column_int64(program, EXPLAIN_P2));
		// P3 is the database, of which ours is the first.
		if (opens && table && sqlite3_column_int(program, EXPLAIN_P3) == 0)
			probe->needed |= *table;
		if (string_equal(opcode, "Vacuum"))
			probe->needed = ALL_TABLES;
		defines |= string_equal(opcode, "ParseSchema");
	}
	return defines;
}

static int give_up(void *context UNUSED)
{
	return 1;
}

// Only CREATE statements are run, since later statements may use what they define. Any other
// statement without result columns, such as ATTACH or DROP, might have changed the schema.
static void try_statement(struct table_probe *probe, sqlite3_stmt *statement)
{
	if (sqlite3_stmt_isexplain(statement))
		return;
	if (read_program(probe, statement)) {
		sqlite3_progress_handler(probe->db, MAX_INSTRUCTIONS, give_up, NULL);
		probe->schema_is_exact &= sqlite3_step(statement) == SQLITE_DONE;
		sqlite3_progress_handler(probe->db, 0, NULL, NULL);
	} else {
		probe->schema_is_exact &= sqlite3_column_count(statement) > 0;
	}
}

struct error *find_needed_tables(const char *text, table_set *ret)
{
	AUTO(table_probe_deinit) struct table_probe probe = { .schema_is_exact = true };
	TRY(database_create(NULL, KIB(4), &probe.db));
	TRY(find_pages(&probe));
	for (struct script script = { probe.db, text };;) {
		AUTO_STATEMENT sqlite3_stmt *statement = NULL;
		AUTO(error_cleanup) struct error *err = script_next(&script, &statement);
		if (err && probe.schema_is_exact)
			return TAKE(err);
		if (!statement) {
			*ret = err ? ALL_TABLES : probe.needed;
			return NULL;
		}
		try_statement(&probe, statement);
	}
}
