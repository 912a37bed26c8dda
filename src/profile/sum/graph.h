// A sampled profile in the form that exact counts have: a cost for each address, and an arc from
// each call site to each real function that it called.
#pragma once

#include "profile/profile.h"

// Fills the costs and arcs; the caller frees them with exact_counts_free(). Amounts are those of
// profile_amount(). Nothing is sorted, and an address may come more than once.
//
// A site is a return address, or place 0 for the missing callers of a truncated stack. A callee is
// any place in that function. An arc's `calls` are the samples that have it in their stack. Its
// `inclusive` has only those in which it is the outermost call of the callee, so that the arcs to a
// function add up to its total.
struct exact_counts graph_of_samples(const struct profile *profile);
