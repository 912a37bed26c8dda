#include "compat/report/specification.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/buffer.h"

static const char braces_remedy[] = "compare two profiles with COMMON { A } { B }";

static const struct tag {
	const char *prefix;
	enum {
		NAMES,
		NUMBERS,
		ONE_PATH,
	} takes;
} tags[TAG_LIMIT] = {
	[TAG_BARE] = { "", NAMES },
	[TAG_IMAGE] = { "image:", NAMES },
	[TAG_IMAGE_EXCLUDE] = { "image-exclude:", NAMES },
	[TAG_LIB_IMAGE] = { "lib-image:", NAMES },
	[TAG_LIB_IMAGE_EXCLUDE] = { "lib-image-exclude:", NAMES },
	[TAG_SESSION] = { "session:", NAMES },
	[TAG_SESSION_EXCLUDE] = { "session-exclude:", NAMES },
	[TAG_ARCHIVE] = { "archive:", ONE_PATH },
	[TAG_EVENT] = { "event:", NAMES },
	[TAG_COUNT] = { "count:", NUMBERS },
	[TAG_UNIT_MASK] = { "unit-mask:", NUMBERS },
	[TAG_CPU] = { "cpu:", NUMBERS },
	[TAG_TGID] = { "tgid:", NUMBERS },
	[TAG_TID] = { "tid:", NUMBERS },
};

void term_add_list(struct term *term, const char *list)
{
	AUTO_BUFFER struct buffer value = { 0 };
	for (const char *c = list;; c++) {
		if (*c && (*c != ',' || c[1] == ' ')) {
			c += *c == '\\' && c[1] == ',';
			buffer_putc(&value, *c);
			continue;
		}
		if (value.size)
			vector_push(term, (struct term_value){ xstrdup(buffer_text(&value)) });
		value.size = 0;
		if (!*c)
			return;
	}
}

void term_free(struct term *term)
{
	vector_for_each(value, term)
		free(value->text);
	vector_free(term);
}

bool term_allows(const struct term *term, uint64_t number)
{
	vector_for_each(value, term) {
		if (value->is_all || value->number == number)
			return true;
	}
	return !term->count;
}

static bool name_matches(const char *pattern, const char *name)
{
	return string_equal(pattern, name) || fnmatch(pattern, name, 0) == 0;
}

bool term_matches(const struct term *term, const char *path)
{
	vector_for_each(value, term) {
		if (name_matches(value->text, path) || name_matches(value->text, base_name(path)))
			return true;
	}
	return false;
}

static struct error *read_number(const struct tag *tag, struct term_value *value)
{
	value->is_all = string_equal(value->text, "all");
	if (value->is_all)
		return NULL;
	char *end;
	errno = 0;
	value->number = strtoull(value->text, &end, 0);
	if (isdigit((uint8_t)*value->text) && !*end && !errno)
		return NULL;
	return error_create(EINVAL, NULL, "%s takes numbers or `all`, not '%s'", tag->prefix,
			    value->text);
}

static struct error *add_word(struct specification *specification, const char *word)
{
	const struct tag *tag = &tags[TAG_LIMIT - 1];
	while (!starts_with(word, tag->prefix))
		tag--;
	struct term *term = &specification->terms[tag - tags];
	const char *list = word + strlen(tag->prefix);
	if (tag->takes == ONE_PATH)
		term_free(term);
	size_t first = term->count;
	if (tag->takes != ONE_PATH)
		term_add_list(term, list);
	else if (*list)
		vector_push(term, (struct term_value){ xstrdup(list) });
	if (term->count == first)
		return error_create(EINVAL, NULL, "'%s' in the specification names nothing", word);
	for (size_t i = first; tag->takes == NUMBERS && i < term->count; i++)
		TRY(read_number(tag, &term->items[i]));
	return NULL;
}

static struct error *misplaced(const char *word)
{
	return error_create(EINVAL, braces_remedy, "'%s' is out of place in the specification",
			    word);
}

// Gives each word its group: 0 for the common part, else the number of its pair of braces. The
// braces themselves get -1.
static struct error *group_words(const struct words *words, int *groups, int *ret_pairs)
{
	int pairs = 0;
	bool is_open = false;
	for (size_t i = 0; i < words->count; i++) {
		const char *word = words->items[i];
		bool is_empty = string_equal(word, "{}");
		bool opens = is_empty || string_equal(word, "{"), closes = string_equal(word, "}");
		if ((opens && (is_open || ++pairs > 2)) || (closes && !is_open))
			return misplaced(word);
		is_open = (is_open || opens) && !closes && !is_empty;
		groups[i] = opens || closes ? -1 : is_open ? pairs : 0;
	}
	if (is_open)
		return error_create(EINVAL, "put a space on each side of a brace",
				    "a { in the specification is not closed");
	if (pairs == 1)
		return error_create(EINVAL, braces_remedy,
				    "the specification has only one pair of braces");
	*ret_pairs = pairs;
	return NULL;
}

static struct error *add_group(struct specification *specification, const struct words *words,
			       const int *groups, int group)
{
	for (size_t i = 0; i < words->count; i++) {
		if (groups[i] == group)
			TRY(add_word(specification, words->items[i]));
	}
	return NULL;
}

struct error *specifications_parse(const struct words *words, struct specifications *ret)
{
	AUTO_FREE int *groups = xcalloc(words->count + 1, sizeof(*groups));
	int pairs = 0;
	TRY(group_words(words, groups, &pairs));
	ret->count = pairs ? 2 : 1;
	for (size_t i = 0; i < ret->count; i++) {
		TRY(add_group(&ret->items[i], words, groups, 0));
		TRY(add_group(&ret->items[i], words, groups, (int)i + 1));
	}
	return NULL;
}

void specifications_free(struct specifications *specifications)
{
	array_for_each(specification, specifications->items) {
		array_for_each(term, specification->terms)
			term_free(term);
	}
}
