#include "view/sql/script.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/nearest.h"
#include "base/string_set.h"
#include "view/sql/catalog.h"

// Where the next word is, after any spaces, comments and empty statements.
static size_t skip_blanks(const char *text, size_t at)
{
	for (;;) {
		at += strspn(text + at, " \t\r\n\f;");
		const char *closer = starts_with(text + at, "--") ? "\n" :
				     starts_with(text + at, "/*") ? "*/" :
								    NULL;
		if (!closer)
			return at;
		const char *end = strstr(text + at + 2, closer);
		at = end ? end - text + strlen(closer) : strlen(text);
	}
}

// SQLite stops reading at some errors, so it cannot say where such a statement ends.
static char *copy_statement(const char *text)
{
	for (const char *end = text; (end = strchr(end, ';'));) {
		AUTO_FREE char *statement = xstrndup(text, ++end - text);
		if (sqlite3_complete(statement))
			return TAKE(statement);
	}
	return xstrdup(text);
}

static bool is_in_word(char c)
{
	return isalnum((uint8_t)c) || c == '_';
}

static const char *find_word(const char *text, const char *word)
{
	for (const char *at = text; *word && (at = strcasestr(at, word)); at++) {
		if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
			return at;
	}
	return NULL;
}

static void put_place(struct buffer *out, const char *text, size_t offset)
{
	size_t line = 1, column = 1;
	for (size_t i = 0; i < offset; i++) {
		line += text[i] == '\n';
		column = text[i] == '\n' ? 1 : column + ((text[i] & 0xc0) != 0x80);
	}
	buffer_printf(out, "line %zu, column %zu of the query: ", line, column);
}

// Appends the nearest of `names`, or else all of them after `heading`.
static void put_choices(struct buffer *out, const char *unknown, const struct string_set *names,
			const char *heading)
{
	const char *dot = strrchr(unknown, '.');
	struct nearest nearest = { .word = dot ? dot + 1 : unknown };
	vector_for_each(name, &names->strings) {
		// Where only the part before the dot is wrong, the rest is no suggestion.
		if (strcasecmp(*name, nearest.word) != 0)
			nearest_offer(&nearest, *name);
	}
	if (nearest.match && !string_set_find(names, nearest.word))
		return buffer_printf(out, " (did you mean %s?)", nearest.match);
	vector_for_each(name, &names->strings)
		buffer_printf(out, "%s%s", name == names->strings.items ? heading : ", ", *name);
}

static void suggest_table(struct buffer *out, sqlite3 *db, const char *unknown)
{
	AUTO(string_set_free) struct string_set tables = catalog_tables(db);
	put_choices(out, unknown, &tables, "; there are ");
}

static void suggest_column(struct buffer *out, sqlite3 *db, const char *unknown,
			   const char *statement)
{
	AUTO(string_set_free) struct string_set tables = catalog_tables(db);
	AUTO(string_set_free) struct string_set columns = { 0 };
	vector_for_each(table, &tables.strings) {
		if (find_word(statement, *table))
			catalog_add_columns(db, *table, &columns);
	}
	put_choices(out, unknown, &columns, "; the tables that it names have ");
}

static const char *after(const char *text, const char *prefix)
{
	return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static const char *remedy_for(int code, const char *statement)
{
	if (code == SQLITE_READONLY)
		return "sonde only reads a database, so use CREATE TEMP TABLE or CREATE TEMP VIEW";
	if (code == SQLITE_CORRUPT)
		return "export it again";
	return *statement == '.' ? "sonde has no dot commands; `sonde sql` alone lists the tables" :
				   NULL;
}

struct error *script_error(const struct script *script)
{
	// Looking up names replaces the connection's error.
	AUTO_FREE char *message = xstrdup(sqlite3_errmsg(script->db));
	int code = sqlite3_errcode(script->db), offset = sqlite3_error_offset(script->db);
	AUTO_FREE char *statement = copy_statement(script->text + script->start);
	const char *table = after(message, "no such table: ");
	const char *column = after(message, "no such column: ");
	if (offset < 0) {
		const char *name = find_word(statement, table ?: column ?: "");
		offset = name ? (int)(name - statement) : 0;
		if (string_equal(message, "incomplete input"))
			offset = (int)strlen(statement);
	}

	AUTO_BUFFER struct buffer cause = { 0 };
	put_place(&cause, script->text, script->start + strnlen(statement, offset));
	buffer_puts(&cause, message);
	if (table)
		suggest_table(&cause, script->db, table);
	else if (column)
		suggest_column(&cause, script->db, column, statement);
	return error_create(EINVAL, remedy_for(code, statement), "%s", buffer_text(&cause));
}

bool script_is_empty(const char *text)
{
	return !text[skip_blanks(text, 0)];
}

struct error *script_next(struct script *script, sqlite3_stmt **ret)
{
	script->start = skip_blanks(script->text, script->end);
	const char *rest;
	if (sqlite3_prepare_v2(script->db, script->text + script->start, -1, ret, &rest))
		return script_error(script);
	script->end = rest - script->text;
	return NULL;
}
