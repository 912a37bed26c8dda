// The part of a profile that only exact captures have: counts for single instructions.
//
// These tables are summed over the selected threads of all captures, and sorted by their places. An
// instruction is identified by its innermost place. A function is identified by the place of its
// first address, and is the real function there.
//
// The profile's entries count instructions, as both samples and weight. For `sonde calls` they are
// the calling contexts. For `sonde branches` each has one frame, at the start of a run.
#pragma once

#include "base/vector.h"
#include "capture/records.h"

// Totals and settings of the captures, since their last reset.
struct exact_facts {
	uint64_t sample_period, last; // as in struct capture_exact
	uint64_t calls; // to functions other than PLT stubs
	uint64_t without_context; // instructions whose callers are unknown
	uint64_t branches, skipped, gaps;
	bool was_reset;
	bool from_stacks; // the branches are those that came with samples
};

struct exact_cost {
	uint32_t place;
	uint64_t count;
};

struct exact_arc {
	uint32_t site, callee;
	uint64_t calls, inclusive;
};

// For `sonde calls`, only jumps within functions.
struct exact_branch {
	uint32_t from, to;
	uint32_t kind; // enum capture_branch_kind
	uint64_t count;
	uint64_t executions; // of a conditional branch, taken or not; else 0
};

// A run (see struct capture_run), and how often it was executed.
struct exact_run {
	uint32_t first, from;
	uint32_t size, kind;
	uint64_t count;
};

struct exact_function {
	uint64_t calls, total;
};

// A filter on images or functions keeps only the counts in their own code, since these tables have
// no stacks. A branch is kept if either end is in that code.
struct exact_counts {
	VECTOR(struct exact_cost) costs; // for calls
	VECTOR(struct exact_arc) arcs; // for calls
	VECTOR(struct exact_function) functions; // for calls: by function, and never filtered
	VECTOR(struct exact_branch) branches;
	VECTOR(struct exact_run) runs; // for branches
	uint64_t selected_branches; // the sum of the branches' counts
	bool has_contexts; // the entries are calling contexts
	bool by_image, by_function; // which filters were applied
};

static inline void exact_counts_free(struct exact_counts *exact)
{
	vector_free(&exact->costs);
	vector_free(&exact->arcs);
	vector_free(&exact->functions);
	vector_free(&exact->branches);
	vector_free(&exact->runs);
}
