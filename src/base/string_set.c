#include "base/string_set.h"

uint32_t string_set_find(const struct string_set *set, const char *text)
{
	const uint32_t *id = text ? string_map_get(&set->ids, text) : NULL;
	return id ? *id : 0;
}

uint32_t string_set_add(struct string_set *set, const char *text)
{
	uint32_t id = string_set_find(set, text);
	if (id || !text)
		return id;
	char *copy = xstrdup(text);
	vector_push(&set->strings, copy);
	return *string_map_put(&set->ids, copy) = set->strings.count;
}

void string_set_free(struct string_set *set)
{
	vector_for_each(text, &set->strings)
		free(*text);
	vector_free(&set->strings);
	string_map_free(&set->ids);
}
