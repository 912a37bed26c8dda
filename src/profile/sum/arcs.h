// The arcs of a profile's call graph: each caller with each function that it calls, and the samples
// under that call. Every view of callers and callees gets its figures from here.
//
// The missing callers of a truncated stack count as one caller, whose place is 0 and whose function
// is PROFILE_TRUNCATED. The outermost frame of any other stack has no arc that leads to it.
#pragma once

#include "profile/profile.h"

// What the caller and the callee of an arc are. A real function includes the code inlined into it.
enum arc_ends {
	ARCS_BY_FUNCTION, // an inlined function is called like any other
	ARCS_BY_REAL_FUNCTION,
	ARCS_BY_CALL_SITE, // the place of a return address, and a real function
};

struct arc_request {
	enum arc_ends ends;
	// By function: the function that stands for it, so that several can be one end. NULL
	// keeps all functions apart.
	const uint32_t *items;
	// The next two apply only if the callers are functions.
	bool fold_recursion; // a function's calls to itself belong to the call that entered it
	uint32_t only_of; // unless 0, only the arcs to and from this function are wanted
	// Unless 0, a sample counts only for this many of its innermost calls. Arcs that are always
	// further out are still listed, with an empty total.
	uint32_t max_depth;
	bool with_selves; // fill in `selves`
	bool with_exact_calls; // fill in `calls`, and add the counted arcs that no stack has
};

struct arc {
	uint32_t caller, callee;
	uint32_t site,
		target; // a place in each of the two, from the first such call that was found
	struct sum total; // the samples that have this call in their stack, once each
	uint64_t calls; // from the exact arcs and branches
	// Only by call site: the profile_amount() of the samples in which this is the outermost
	// call of the callee. Unlike the totals, these count no sample twice for one callee.
	uint64_t inclusive;
};

struct arcs {
	struct arc *items; // a VECTOR, in the order of a depth-first walk over the stacks
	size_t count, capacity;
	// By arc, or NULL. They are kept apart because a large profile has millions of arcs.
	struct arc_self {
		struct sum sum; // the samples in which it is the innermost call
		uint64_t calls; // of those calling contexts, where calls were counted
	} * selves;
};

struct arcs arcs_sum(const struct profile *profile, struct arc_request request);

static inline void arcs_free(struct arcs *arcs)
{
	vector_free(arcs);
	free(arcs->selves);
}
