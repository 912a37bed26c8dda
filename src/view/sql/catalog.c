#include "view/sql/catalog.h"

#include "base/escape.h"

#define NAME_WIDTH 16

// The summary is the comment on a statement's first line.
const char catalog_query[] =
	"SELECT name, type, iif(instr(head, '-- '), substr(head, instr(head, '-- ') + 3), '')"
	"  AS summary, (SELECT group_concat(c.name, ', ') FROM pragma_table_info(s.name) c)"
	"  AS columns "
	"FROM (SELECT rowid AS n, *, substr(sql, 1, instr(sql, char(10)) - 1) AS head"
	"  FROM sqlite_schema) s "
	"WHERE type IN ('table', 'view') ORDER BY type DESC, n";

struct error *catalog_write(struct output *out, const struct screen *screen, sqlite3 *db)
{
	AUTO_STATEMENT sqlite3_stmt *list = NULL;
	TRY(database_prepare(db, catalog_query, &list));
	AUTO_FREE char *indent = xasprintf("  %*s  ", NAME_WIDTH, "");
	const char *section = NULL;
	while (sqlite3_step(list) == SQLITE_ROW) {
		const char *heading = *column_text(list, 1) == 'v' ? "Views" : "Tables";
		if (!section || !string_equal(heading, section))
			buffer_printf(&out->text, "%s%s\n", section ? "\n" : "", heading);
		section = heading;
		AUTO_BUFFER struct buffer name = { 0 };
		escape_text(&name, column_text(list, 0));
		AUTO_FREE char *label = xasprintf("  %-*s  ", NAME_WIDTH, buffer_text(&name));
		AUTO_FREE char *columns = xasprintf("(%s)", column_text(list, 3));
		text_paragraph(&out->text, screen, label, STYLE_BOLD, column_text(list, 2));
		text_paragraph(&out->text, screen, indent, NULL, columns);
	}
	return sqlite3_reset(list) ? database_error(db) : NULL;
}

static void add_names(sqlite3 *db, const char *sql, const char *argument, struct string_set *names)
{
	AUTO_STATEMENT sqlite3_stmt *list = NULL;
	if (sqlite3_prepare_v2(db, sql, -1, &list, NULL))
		return;
	if (argument)
		sqlite3_bind_text(list, 1, argument, -1, SQLITE_STATIC);
	while (sqlite3_step(list) == SQLITE_ROW)
		string_set_add(names, column_text(list, 0));
}

struct string_set catalog_tables(sqlite3 *db)
{
	struct string_set tables = { 0 };
	add_names(db,
		  "SELECT name FROM pragma_table_list WHERE name NOT GLOB 'sqlite_*' ORDER BY 1",
		  NULL, &tables);
	return tables;
}

void catalog_add_columns(sqlite3 *db, const char *table, struct string_set *columns)
{
	add_names(db, "SELECT name FROM pragma_table_info(?)", table, columns);
}
