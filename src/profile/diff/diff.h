// The difference between two profiles, as rows that have both sides' figures and a verdict.
//
// match.h decides what is the same code, and change.h what is a real change. A diff borrows its
// profiles. Once made, it may be read from any thread.
#pragma once

#include "profile/diff/change.h"

// What to make equal by scaling the second profile's weights.
enum diff_normal {
	DIFF_NORMAL_NONE,
	DIFF_NORMAL_DURATION,
	DIFF_NORMAL_TOTAL,
};

#define DIFF_USUAL_DRIFT_PERCENT 50

struct diff_request {
	const struct profile *profiles[SIDES];
	const char *names[SIDES]; // for messages
	enum diff_normal normal;
	double drift_percent; // negative: the usual for time and cycles, and none for other events
	match_stem_finder *stem_length;
};

struct diff {
	struct diff_request request;
	struct match match;
	struct change_scale scale;
	double factor; // that the second profile's weights were multiplied by
	double truncated[SIDES]; // the share of the weight whose stacks lack their outer frames
};

// Fails if the profiles did not measure the same thing. `ret` may be freed even then, if it was
// zeroed.
MUST_USE struct error *diff_init(struct diff *ret, const struct diff_request *request);
void diff_deinit(struct diff *diff);

// By how much the share of truncated stacks is larger on this side than on the other, from 0 to 1.
// That much of this side may be missing from the total of any caller.
double diff_excess_truncation(const struct diff *diff, enum side side);

enum diff_kind {
	DIFF_FUNCTION,
	DIFF_IMAGE,
	DIFF_STACK,
};

struct diff_row {
	uint32_t item; // an image of the match for DIFF_IMAGE; else a function
	uint32_t parent; // for DIFF_STACK: the row of its caller, which comes earlier
	struct change self, total;
	bool covers_nearly_all; // nearly every sample on both sides is under it, as under main()
};

// Whether the other figure (self, if sorting by total, and vice versa) is the more significant.
// Drift in a total that covers nearly all samples says nothing about that function.
static inline bool diff_other_matters_more(const struct diff_row *row, bool by_total)
{
	if (by_total)
		return change_significance(&row->self) > change_significance(&row->total);
	return change_significance(&row->total) >
	       MAX(change_significance(&row->self), row->covers_nearly_all);
}

// Rows of functions and images are indexed by their items, and may be empty. Those of stacks are a
// tree with the root in row 0, in which a function that calls itself stays in its row.
struct diff_rows {
	struct diff_row *items; // a VECTOR
	size_t count, capacity;
	enum diff_kind kind;
};

struct diff_rows diff_sum(const struct diff *diff, enum diff_kind kind);

// The rows worth listing: real changes, then drift, and the largest first among equals. For stacks,
// only rows with self samples are listed. The caller frees the indexes.
uint32_t *diff_order(const struct diff_rows *rows, bool by_total, size_t *ret_count);

static inline void diff_rows_free(struct diff_rows *rows)
{
	vector_free(rows);
}

// For the facts that both profiles have in common, such as their unit.
static inline const struct profile_facts *diff_facts(const struct diff *diff)
{
	return &diff->request.profiles[BEFORE]->facts;
}
