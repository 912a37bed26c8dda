// Counts how often each run followed each other one, which is all that a profile needs of a branch
// trace. Private to profile/.
#pragma once

#include "capture/branches.h"
#include "profile/exact/sums.h"

// A zeroed struct is empty.
struct run_pairs {
	struct count_map counts; // by task, first run (or 0) and second run
	struct recent_pair *recent; // a cache of counts not yet added to `counts`
};

void run_pairs_add(struct run_pairs *pairs, const struct branch_batch *batch);
// Brings `counts` up to date.
void run_pairs_flush(struct run_pairs *pairs);
void run_pairs_free(struct run_pairs *pairs);
