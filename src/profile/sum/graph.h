// A sampled profile in the form that exact counts have: a cost for each address, and an arc from
// each call site to each real function that it called.
#pragma once

#include "profile/profile.h"

// Fills in the costs and arcs; the caller frees them with exact_counts_free(). Amounts are those of
// profile_amount(). Nothing is sorted, and an address may come more than once.
// The arcs are those of ARCS_BY_CALL_SITE, with each one's total samples as its `calls`.
struct exact_counts graph_of_samples(const struct profile *profile);
