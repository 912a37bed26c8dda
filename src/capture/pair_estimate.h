// A reader keeps a count for each distinct pair of runs in each thread, and threads that run the
// same code add next to nothing to a compressed file. This tells the writer how many pairs there
// may be. Private to capture/.
#pragma once

#include "base/vector.h"
#include "capture/records.h"

// Zeroed, it is that of no records.
struct pair_estimate {
	VECTOR(uint64_t) bounds; // by task: the most that it is likely to have
	uint64_t bound; // their sum
	uint64_t assumed; // the bound when a record was last left uncounted
	double counted; // since then
	uint64_t *seen, bits_set; // a bit for each hash of a pair; NULL until it is needed
	uint64_t resets;
};

// `runs` have been defined so far. Counting takes a probe for each branch, so it is left out while
// the bound is no more than `room`, the pairs that the file is already allowed.
void pair_estimate_add(struct pair_estimate *estimate, const struct capture_branches *branches,
		       uint32_t runs, uint64_t room);
// A reader counts afresh after a reset record.
void pair_estimate_reset(struct pair_estimate *estimate);
void pair_estimate_deinit(struct pair_estimate *estimate);
