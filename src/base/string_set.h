// Interned strings, numbered from 1 in order of arrival. Id 0 stands for NULL. A zeroed set is
// empty. The set owns its copies, which never move.
#pragma once

#include "base/map.h"
#include "base/vector.h"

DEFINE_KEYED_MAP(string_map, const char *, uint32_t, kh_str_hash_func, kh_str_hash_equal)

struct string_set {
	struct string_map ids;
	VECTOR(char *) strings;
};

// The id of `text`, which is added if it is new.
uint32_t string_set_add(struct string_set *set, const char *text);
// The id of `text`, or 0 if it is absent.
uint32_t string_set_find(const struct string_set *set, const char *text);
void string_set_free(struct string_set *set);

static inline const char *string_set_text(const struct string_set *set, uint32_t id)
{
	return id ? set->strings.items[id - 1] : NULL;
}

// The set's own copy of `text`.
static inline const char *string_set_intern(struct string_set *set, const char *text)
{
	return string_set_text(set, string_set_add(set, text));
}
