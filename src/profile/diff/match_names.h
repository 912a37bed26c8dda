// The names of functions, without the parts that change from one build to the next. Private to
// profile/.
#pragma once

#include "profile/diff/side.h"
#include "profile/profile.h"

// The length of a symbol without the suffixes that a compiler gives to a clone or a part.
typedef size_t match_stem_finder(const char *name);

// Gives each function of each side the id of its name in `strings`, or 0 if it has no name. The
// caller frees both arrays.
void match_find_names(const struct profile *const profiles[SIDES], match_stem_finder *stem_length,
		      struct string_set *strings, uint32_t *ret[SIDES]);
