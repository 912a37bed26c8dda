// Sums over groups of a profile's entries, for layouts that keep threads, CPUs or programs apart.
// The caller decides what the groups are.
#pragma once

#include "profile/profile.h"

// The samples of one group that were running at one place.
struct place_sum {
	uint32_t place, group;
	uint64_t samples;
};

struct place_sums {
	struct place_sum *items; // a VECTOR, in no particular order
	size_t count, capacity;
};

// `groups` has a number for each entry. The caller frees the vector.
struct place_sums groups_sum_places(const struct profile *profile, const uint32_t *groups);

// A profile with only the entries at these indexes, and only their stacks, which get new ids. So
// summing its stacks takes time in proportion to the group. It borrows all else from `profile`.
struct profile group_extract(const struct profile *profile, const uint32_t *entries, size_t count);
void group_free(struct profile *group);
