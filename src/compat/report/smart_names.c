// One pass copies the name, and rewrites each template as its list of arguments closes. By then the
// arguments are in their final form, so they can be compared as text.
#include "compat/report/smart_names.h"

#include <ctype.h>

#include "base/vector.h"
#include "image/demangle.h"

#define MAX_ARGUMENTS 5

#define ALLOCATOR "allocator<$0>"
#define PAIR_ALLOCATOR "allocator<pair<$0 const, $1>>"

// $0 and $1 stand for the first two arguments. A name that ends in * is a prefix.
static const struct defaults {
	const char *name;
	const char *arguments[MAX_ARGUMENTS];
} standard[] = {
	{ "vector", { NULL, ALLOCATOR } },
	{ "deque", { NULL, ALLOCATOR } },
	{ "list", { NULL, ALLOCATOR } },
	{ "forward_list", { NULL, ALLOCATOR } },
	{ "set", { NULL, "less<$0>", ALLOCATOR } },
	{ "multiset", { NULL, "less<$0>", ALLOCATOR } },
	{ "map", { NULL, NULL, "less<$0>", PAIR_ALLOCATOR } },
	{ "multimap", { NULL, NULL, "less<$0>", PAIR_ALLOCATOR } },
	{ "unordered_set", { NULL, "hash<$0>", "equal_to<$0>", ALLOCATOR } },
	{ "unordered_multiset", { NULL, "hash<$0>", "equal_to<$0>", ALLOCATOR } },
	{ "unordered_map", { NULL, NULL, "hash<$0>", "equal_to<$0>", PAIR_ALLOCATOR } },
	{ "unordered_multimap", { NULL, NULL, "hash<$0>", "equal_to<$0>", PAIR_ALLOCATOR } },
	{ "queue", { NULL, "deque<$0>" } },
	{ "stack", { NULL, "deque<$0>" } },
	{ "priority_queue", { NULL, "vector<$0>", "less<$0>" } },
	{ "unique_ptr", { NULL, "default_delete<$0>" } },
	{ "istreambuf_iterator", { NULL, "char_traits<$0>" } },
	{ "ostreambuf_iterator", { NULL, "char_traits<$0>" } },
	{ "basic_*", { NULL, "char_traits<$0>", ALLOCATOR } },
};

// An argument list that is not closed yet. Positions are in the output.
struct open_list {
	char closer;
	bool is_standard; // its name was in std::
	size_t name, count;
	size_t starts[MAX_ARGUMENTS]; // of the first arguments
};

struct shortener {
	struct buffer *out;
	size_t start; // of the name
	size_t after_std; // where std:: was last left out
	VECTOR(struct open_list) lists;
};

// A closed list, as strings.
struct template
{
	char *name, *arguments[MAX_ARGUMENTS];
	size_t count;
};

static void template_free(struct template *template)
{
	free(template->name);
	array_for_each(argument, template->arguments)
		free(*argument);
}

static bool is_in_word(char c)
{
	return isalnum((uint8_t)c) || c == '_';
}

static bool is_default(const struct template *template, const char *pattern, const char *argument)
{
	for (; *pattern; pattern++) {
		const char *piece = *pattern == '$' ? template->arguments[*++pattern - '0'] : NULL;
		if (piece ? !starts_with(argument, piece) : *argument != *pattern)
			return false;
		argument += piece ? strlen(piece) : 1;
	}
	return !*argument;
}

static void drop_defaults(struct template *template)
{
	array_for_each(known, standard) {
		size_t length = strcspn(known->name, "*");
		if (strncmp(known->name, template->name, length + !known->name[length]) != 0)
			continue;
		for (; template->count > 1; template->count--) {
			const char *pattern = known->arguments[template->count - 1];
			if (!pattern || !is_default(template, pattern,
						    template->arguments[template->count - 1]))
				break;
		}
	}
}

// Returns false, having appended nothing, for a template that has no better name.
static bool put_alias(struct buffer *out, const struct template *template, bool is_standard)
{
	const char *first = template->arguments[0];
	if (string_equal(template->name, "__gnu_cxx::__normal_iterator") && template->count == 2) {
		buffer_printf(out, "%s::%siterator", template->arguments[1],
			      ends_with(first, " const*") ? "const_" : "");
		return true;
	}
	bool is_wide = string_equal(first, "wchar_t");
	if (!is_standard || !starts_with(template->name, "basic_") || template->count > 1 ||
	    !(is_wide || string_equal(first, "char")))
		return false;
	buffer_printf(out, "%s%s", is_wide ? "w" : "", template->name + strlen("basic_"));
	return true;
}

static void rewrite(struct buffer *out, const struct open_list *list)
{
	AUTO(template_free) struct template template = { .count = list->count };
	template.name = xstrndup(out->data + list->name, list->starts[0] - 1 - list->name);
	for (size_t i = 0; i < list->count; i++) {
		size_t end =
			i + 1 < list->count ? list->starts[i + 1] - strlen(", ") : out->size - 1;
		template.arguments[i] =
			xstrndup(out->data + list->starts[i], end - list->starts[i]);
	}
	if (list->is_standard)
		drop_defaults(&template);
	out->size = list->name;
	if (put_alias(out, &template, list->is_standard))
		return;
	buffer_puts(out, template.name);
	for (size_t i = 0; i < template.count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "<", template.arguments[i]);
	buffer_putc(out, '>');
}

// Where the qualified name that ends the output starts.
static size_t last_name(const struct shortener *s)
{
	size_t start = s->out->size;
	while (start > s->start &&
	       (is_in_word(s->out->data[start - 1]) || s->out->data[start - 1] == ':'))
		start--;
	return start;
}

static void open_list(struct shortener *s, char opener, char closer)
{
	size_t name = last_name(s);
	buffer_putc(s->out, opener);
	vector_push(&s->lists,
		    (struct open_list){ closer, name == s->after_std, name, 1, { s->out->size } });
}

static void close_list(struct shortener *s)
{
	struct open_list list = s->lists.items[--s->lists.count];
	buffer_putc(s->out, list.closer);
	if (list.closer == '>' && list.count && list.count <= MAX_ARGUMENTS)
		rewrite(s->out, &list);
	s->after_std = SIZE_MAX;
}

// The length of the scope at `text`, if it is one to leave out.
static size_t skip_scope(struct shortener *s, const char *text, bool starts_name)
{
	static const char *const within_std[] = { "__cxx11::", "__1::" };
	static const char anonymous[] = "(anonymous namespace)::";
	if (starts_with(text, anonymous))
		return strlen(anonymous);
	if (starts_name && s->after_std != s->out->size && starts_with(text, "std::")) {
		s->after_std = s->out->size;
		return strlen("std::");
	}
	array_for_each(scope, within_std) {
		if (s->after_std == s->out->size && starts_with(text, *scope))
			return strlen(*scope);
	}
	return 0;
}

// Consumes one token of `text`, and returns its length.
static size_t take(struct shortener *s, const char *text, bool starts_name)
{
	struct open_list *list = s->lists.count ? vector_last(&s->lists) : NULL;
	size_t length = skip_scope(s, text, starts_name);
	if (length)
		return length;
	if (starts_with(text, "operator")) { // its < and > are not brackets
		length = strlen("operator");
		length += strspn(text + length, "<>=-");
	} else if (list && starts_with(text, ", ")) {
		length = strlen(", ");
		if (list->count++ < MAX_ARGUMENTS)
			list->starts[list->count - 1] = s->out->size + length;
	} else if (*text == '<' || *text == '(') {
		open_list(s, *text, *text == '<' ? '>' : ')');
		return 1;
	} else if (list && *text == list->closer) {
		close_list(s);
		return 1 + (*text == '>' && starts_with(text + 1, " >"));
	}
	buffer_put(s->out, text, length ?: 1);
	return length ?: 1;
}

void smart_shorten(struct buffer *out, const char *name)
{
	struct shortener s = { out, out->size, SIZE_MAX };
	for (const char *c = name; *c;)
		c += take(&s, c, c == name || !(is_in_word(c[-1]) || c[-1] == ':'));
	vector_free(&s.lists);
}

char *smart_demangle(const char *name)
{
	char *readable = demangle(name);
	// Rust has a std:: too, and its older names start alike, but they have no parameters.
	if (!readable || !starts_with(name, "_Z") || !strchr(readable, '('))
		return readable;
	AUTO_BUFFER struct buffer shorter = { 0 };
	smart_shorten(&shorter, readable);
	free(readable);
	return xstrdup(buffer_text(&shorter));
}
