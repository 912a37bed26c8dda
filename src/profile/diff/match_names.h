// The names of functions, without the parts that change from one build to the next. Private to
// profile/.
#pragma once

#include "profile/diff/match.h"

// Gives each function of each side the id of its name in `strings`, or 0 if it has no name. The
// caller frees both arrays.
void match_find_names(const struct profile *const profiles[SIDES], match_stem_finder *stem_length,
		      struct string_set *strings, uint32_t *ret[SIDES]);
