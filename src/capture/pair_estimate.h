// A reader keeps a count for each distinct pair of runs in each thread, yet threads that run the
// same code add next to nothing to a compressed file. This estimates the number of those pairs, so
// that the writer can pad the file for them. Private to capture/.
#pragma once

#include "base/vector.h"
#include "capture/records.h"

// A zeroed estimate is ready. Its value is `assumed` + `counted`.
struct pair_estimate {
	VECTOR(uint64_t) bounds; // by task: a likely upper bound on its pairs
	uint64_t bound; // their sum
	uint64_t assumed; // the bound when a record was last left uncounted
	double counted; // since then
	uint64_t *seen, bits_set; // a bit for each hash of a pair; NULL until it is needed
	uint64_t resets;
};

// `runs` is the number of runs defined so far. Counting takes a hash lookup for each branch, so it
// is skipped while the bound is within `room`, the number of pairs that the budget covers.
void pair_estimate_add(struct pair_estimate *estimate, const struct capture_branches *branches,
		       uint32_t runs, uint64_t room);
// A reader counts afresh after a reset record.
void pair_estimate_reset(struct pair_estimate *estimate);
void pair_estimate_deinit(struct pair_estimate *estimate);
