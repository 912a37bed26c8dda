#include "view/annotate/scripts.h"

#include <ctype.h>
#include <glob.h>

// The most lines that the decorators of one function are expected to take.
#define MAX_DECORATOR_LINES 500

const struct language *script_language(const struct artifacts *artifacts, uint32_t image)
{
	const char *key = artifacts->profile->images.items[image].language;
	return key ? language_find(key) : NULL;
}

static void add_roots(struct artifacts *artifacts, const char *folder, const char *root)
{
	AUTO_BUFFER struct buffer pattern = { 0 };
	for (; *folder; folder++)
		buffer_printf(&pattern, "%s%c", strchr("*?[\\", *folder) ? "\\" : "", *folder);
	buffer_printf(&pattern, "/%s", root);
	glob_t found;
	if (glob(buffer_text(&pattern), GLOB_ONLYDIR, NULL, &found) == 0) {
		for (size_t i = 0; i < found.gl_pathc; i++)
			string_set_add(&artifacts->source_roots, found.gl_pathv[i]);
	}
	globfree(&found);
}

static void find_roots(struct artifacts *artifacts)
{
	static const char *const roots[] = { "src",	     "src/*/java",   "src/*/kotlin",
					     "src/*/scala",  "*/src/*/java", "*/src/*/kotlin",
					     "*/src/*/scala" };
	artifacts->has_source_roots = true;
	array_for_each(root, roots) {
		vector_for_each(folder, &artifacts->search->search_dirs)
			add_roots(artifacts, *folder, *root);
		if (!artifacts->search->only_archives)
			add_roots(artifacts, ".", *root);
	}
}

// Node names an ES module by its URL. The caller frees the path.
static char *path_of(const char *file)
{
	static const char scheme[] = "file://";
	if (!starts_with(file, "file:///"))
		return xstrdup(file);
	struct buffer path = { 0 };
	for (const char *at = file + strlen(scheme); *at && !strchr("?#", *at); at++) {
		if (*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
			buffer_putc(&path, (char)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16));
			at += 2;
		} else {
			buffer_putc(&path, *at);
		}
	}
	buffer_text(&path);
	return path.data;
}

struct error *script_search(struct artifacts *artifacts, struct source_artifact *source,
			    struct error *missing, candidate_check *check)
{
	AUTO_FREE char *path = path_of(source->path);
	if (path[0] != '/' && !artifacts->has_source_roots)
		find_roots(artifacts);
	struct error *err = artifacts_search(artifacts, path, NULL, missing, check, source);
	return artifacts_search_project(artifacts, path, err, check, source);
}

static bool is_word(char c)
{
	return isalnum((uint8_t)c) || c == '_' || c == '$' || (uint8_t)c >= 0x80;
}

// A function's name as its source has it, or NULL. Java compiles a lambda to lambda$main$0, and
// Python compiles annotations to __annotate__.
static const char *written_name(const struct profile_function *function)
{
	const char *end = strchr(function->name, '\0'), *name = end;
	while (name > function->name && is_word(name[-1]))
		name--;
	bool is_whole = name == function->name || strchr(". ", name[-1]);
	bool is_generated = strchr(name, '$') || string_equal(name, "__annotate__");
	return function->mangled && name < end && is_whole && !is_generated ? name : NULL;
}

static bool has_word(struct span text, const char *word)
{
	const char *start = (const char *)text.data, *end = start + text.size;
	size_t length = strlen(word);
	for (const char *at = start; at < end && (at = memmem(at, end - at, word, length));
	     at += length) {
		if ((at == start || !is_word(at[-1])) &&
		    (at + length == end || !is_word(at[length])))
			return true;
	}
	return false;
}

static bool is_statement(struct span line)
{
	while (line.size && isspace(line.data[line.size - 1]))
		line.size--;
	return line.size && line.data[line.size - 1] == ';';
}

// V8 names a constructor after its class, and javac adds methods to an enum or a record.
static bool defines_implicitly(struct span line)
{
	return has_word(line, "constructor") || has_word(line, "enum") || has_word(line, "record");
}

// The `def` or `class` that a Python decorator on line `first` belongs to, or else `first`.
static uint32_t skip_decorators(const struct source_text *text, uint32_t first)
{
	size_t indent = 0;
	for (uint32_t number = first; number - first < MAX_DECORATOR_LINES; number++) {
		const char *line = (const char *)source_text_raw_line(text, number).data ?: "";
		const char *code = line + strspn(line, " \t");
		if (number == first && *code != '@')
			break;
		if (number == first)
			indent = code - line;
		if (code == line + indent &&
		    (starts_with(code, "def ") || starts_with(code, "async def ") ||
		     starts_with(code, "class ")))
			return number;
	}
	return first;
}

uint32_t script_definition_line(const struct source_text *text,
				const struct profile_function *function)
{
	const char *name = written_name(function);
	uint32_t line = function->line, distance = language_find(function->language)->name_distance;
	if (!name || !line)
		return 0;
	if (!distance)
		line = skip_decorators(text, line);
	uint32_t statement = 0;
	for (uint32_t back = 0; back <= distance && back < line; back++) {
		struct span near = source_text_raw_line(text, line - back);
		if (!has_word(near, name))
			continue;
		// A statement may be a call to a namesake, with the definition further up.
		if (!is_statement(near))
			return line - back;
		statement = statement ?: line - back;
	}
	if (distance && defines_implicitly(source_text_raw_line(text, line)))
		return line;
	return statement;
}

struct script_fit script_fit_of(const struct profile *profile, const char *path,
				const struct source_text *text)
{
	struct script_fit fit = { 0 };
	const struct profile_function *missing = NULL;
	size_t missing_count = 0;
	struct span all = { (uint8_t *)text->bytes.data, text->bytes.size };
	vector_for_each(function, &profile->functions) {
		if (function->file != path || !function->line || !written_name(function))
			continue;
		if (script_definition_line(text, function)) {
			fit.found++;
			continue;
		}
		missing = missing ?: function;
		missing_count++;
		// A name that is nowhere in the file proves little, since the program may have made
		// it up. Nor does one function whose recorded line is only near its name.
		if (!fit.moved && !language_find(function->language)->name_distance &&
		    has_word(all, written_name(function)))
			fit.moved = function;
	}
	if (!fit.moved && missing_count > fit.found)
		fit.moved = missing;
	return fit;
}
