#include "image/symbol_name.h"

#include <ctype.h>

// Each may be followed by a number. Others, such as OpenMP's ._omp_fn.0, mark distinct code.
static const char *const clone_suffixes[] = {
	".cold", ".constprop", ".isra", ".llvm", ".localalias", ".lto_priv", ".part", ".__uniq",
};

bool alias_is_better(const struct alias *a, const struct alias *b)
{
	if (!a->name || !b->name)
		return a->name;
	// Penalties, most important first. The lower wins.
	const size_t penalties[][2] = {
		{ a->local, b->local },
		{ strspn(a->name, "_"), strspn(b->name, "_") },
		{ a->obsolete, b->obsolete },
		{ a->weak, b->weak },
		{ strcspn(a->name, "@"), strcspn(b->name, "@") },
	};
	array_for_each(pair, penalties)
		if ((*pair)[0] != (*pair)[1])
			return (*pair)[0] < (*pair)[1];
	return strcmp(a->name, b->name) < 0;
}

static size_t without_last_suffix(const char *name, size_t length)
{
	size_t end = length;
	while (end && isdigit((unsigned char)name[end - 1]))
		end--;
	end = end && end < length && name[end - 1] == '.' ? end - 1 : length;
	array_for_each(suffix, clone_suffixes) {
		size_t size = strlen(*suffix);
		if (end > size && memcmp(name + end - size, *suffix, size) == 0)
			return end - size;
	}
	return length;
}

size_t symbol_name_length(const char *name)
{
	size_t length = strcspn(name, "@") ?: strlen(name);
	for (size_t shorter; (shorter = without_last_suffix(name, length)) < length;)
		length = shorter;
	return length;
}
