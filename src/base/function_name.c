#include "base/function_name.h"

#include <ctype.h>
#include <fnmatch.h>

static bool is_word(char c)
{
	return isalnum((uint8_t)c) || c == '_';
}

// The length of the operator name at `text`, or 0. Brackets in such a name open no list.
static size_t operator_length(const char *name, const char *text)
{
	static const char word[] = "operator";
	if (*text != word[0] || !starts_with(text, word) || (text > name && is_word(text[-1])))
		return 0;
	const char *sign = text + strlen(word);
	size_t length = starts_with(sign, "()") ? 2 : strspn(sign, "<>=-+*/%&|^!~,[]");
	// The demangler writes `operator< <T>`.
	length += length && starts_with(sign + length, " <");
	return strlen(word) + length;
}

// The bracket that closes the one at `open`, or NULL.
static const char *find_close(const char *name, const char *open)
{
	size_t parentheses = 0, angles = 0;
	for (const char *at = open; *at; at += operator_length(name, at) ?: 1) {
		// Within parentheses, < and > may be comparisons.
		if (*at == '(')
			parentheses++;
		else if (*at == ')' && parentheses)
			parentheses--;
		else if (*at == '<' && !parentheses)
			angles++;
		else if (*at == '>' && !parentheses && at[-1] != '-')
			angles--;
		if (!parentheses && !angles)
			return at;
	}
	return NULL;
}

void name_collapse(struct buffer *out, const char *name, const char *brackets, const char *filler)
{
	// A list always follows a name. Other brackets belong to the name: (anonymous namespace),
	// Go's (*Type).Method and Rust's <Type as Trait>::method.
	bool after_name = false;
	for (const char *at = name; *at;) {
		if (!after_name || !strchr("<(", *at)) {
			size_t length = operator_length(name, at);
			after_name = length || is_word(*at) || *at == ']';
			buffer_put(out, at, length ?: 1);
			at += length ?: 1;
			continue;
		}
		const char *close = find_close(name, at);
		if (!close) {
			buffer_puts(out, at);
			return;
		}
		if (!strchr(brackets, *at) && *at == '(') {
			after_name = false;
			buffer_putc(out, *at++); // the parameters may have template arguments
			continue;
		}
		if (!strchr(brackets, *at) || (filler && close == at + 1))
			buffer_put(out, at, close + 1 - at);
		else if (filler)
			buffer_printf(out, "%c%s%c", *at, filler, *close);
		else if (*at == '(' && !strstr(close, "::") && close[1] == ' ')
			return;
		at = close + 1;
	}
}

const char *name_drop_dotted_scope(const char *name)
{
	// Brackets hold Go's type arguments or a computed name. After a space, a file may follow.
	const char *end = name + strcspn(name, "./[ ");
	return (*end == '.' || *end == '/') && end[1] ? end + 1 : NULL;
}

static bool is_glob(const char *pattern)
{
	if (strpbrk(pattern, "*?\\"))
		return true;
	// A name such as [kernel] is not a set of characters.
	const char *last_open = strrchr(pattern, '[');
	return last_open && (last_open != pattern || pattern[strlen(pattern) - 1] != ']');
}

bool name_matches(const char *pattern, const char *name)
{
	return string_equal(pattern, name) || (is_glob(pattern) && !fnmatch(pattern, name, 0));
}

bool function_name_matches(const char *pattern, const char *name, const char *symbol)
{
	// Mangled names start with an underscore. Any other glob could match one only by chance.
	if (symbol && (*pattern == '_' ? name_matches : string_equal)(pattern, symbol))
		return true;
	AUTO_BUFFER struct buffer bare = { 0 };
	name_collapse(&bare, name, "(", NULL);
	if (name_matches(pattern, name) || name_matches(pattern, buffer_text(&bare)))
		return true;
	bare.size = 0;
	name_collapse(&bare, name, "<(", NULL);
	for (const char *tail = buffer_text(&bare); !name_matches(pattern, tail); tail += 2) {
		tail = strstr(tail, "::");
		if (!tail)
			return false;
	}
	return true;
}

bool dotted_name_matches(const char *pattern, const char *name)
{
	while (name && !name_matches(pattern, name))
		name = name_drop_dotted_scope(name);
	return name;
}
