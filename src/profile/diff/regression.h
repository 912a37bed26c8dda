// How much worse the second profile of a diff is, as one number for a script to act on.
//
// Only real changes count, each without the drift that the rest of the profile shows. Cost that has
// merely moved, as it does when a function is renamed or inlined, is no regression.
#pragma once

#include "profile/diff/diff.h"

struct regression {
	double percent; // of the first profile's whole; 0 if there is none
	uint32_t function; // of the match, that is most to blame; 0 if the growth is spread evenly
	struct change change; // of that function's total, or else of the whole
};

// The first profile must not be empty.
struct regression regression_find(const struct diff *diff);

// What it would be if the machine had been equally fast in both runs.
struct regression regression_without_drift(const struct diff *diff);
