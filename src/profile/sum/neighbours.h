// The direct callers and callees of one function.
#pragma once

#include "profile/sum/tree.h"

// A row's total is the samples that have that call in their stack, once each. So where recursion
// goes through other functions, the rows add up to more than the function's own total. Its self is
// the part in which the called function itself was running.
struct neighbours {
	struct rows callers, callees; // the heaviest first
};

// `calls` has a function as each node's item.
struct neighbours neighbours_of(const struct tree *calls, uint32_t function);
void neighbours_free(struct neighbours *neighbours);
