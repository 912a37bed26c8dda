// Finds the definitions that the selected counts use, so that a file that may be passed on has
// nothing of what a filter left out.
#pragma once

#include "profile/profile.h"

// A flag for each id. The roots of stacks, their place 0 and PROFILE_TRUNCATED are always used.
struct used_ids {
	bool *tasks, *stacks, *places, *functions, *images;
};

enum used_scope {
	USED_BY_STACKS_AND_CALLS,
	USED_BY_ANY_COUNT, // by branches too
	USED_OR_NOT, // every id
};

struct used_ids used_ids_of(const struct profile *profile, enum used_scope scope);
void used_ids_free(struct used_ids *used);
