// The check of `sonde diff --fail-above`: whether the second profile of a diff is within a limit of
// the first. It gives a pass or a regression only if the profiles prove it. Otherwise it lists the
// reasons why it cannot tell.
//
// A pass assumes that the machine was no faster in the second run, which the profiles cannot show.
#pragma once

#include "profile/diff/regression.h"

enum gate_result {
	GATE_PASS,
	GATE_REGRESSION,
	GATE_CANNOT_TELL,
};

enum doubt_kind {
	// These make a profile unfit to be judged, whatever its figures.
	DOUBT_CUT_SHORT,
	DOUBT_COMMAND_FAILED,
	DOUBT_EMPTY,
	DOUBT_FIXED_TIME, // it covers a span of time, and not an amount of work
	DOUBT_IMPORTED, // how its command ended is unknown
	DOUBT_GAPS, // in exact counts
	DOUBT_THROTTLED, // for an unknown time
	DOUBT_MOSTLY_MISSED,
	// This side has something that the other lacks.
	DOUBT_KERNEL_SAMPLES,
	DOUBT_ZEROED,
	// The sides differ in these.
	DOUBT_ENGINES,
	DOUBT_ARCHITECTURES,
	// The figures could be on either side of the limit.
	DOUBT_MISSED,
	DOUBT_INTERRUPTS,
	DOUBT_DRIFT,
	DOUBT_FEW_SAMPLES,
};

struct doubt {
	enum doubt_kind kind;
	enum side side; // SIDES if it is about both
	double percent; // for some kinds: what was missed, or the possible regression
};

struct gate_request {
	double limit_percent; // of the first profile's whole
	bool selects_times; // a filter has cut the profiles off at a fixed time
	bool work_is_declared; // the user has said how the amounts of work compare
};

struct gate {
	enum gate_result result;
	double limit_percent;
	struct regression regression; // the proved one, or the one that drift could explain
	VECTOR(struct doubt) doubts; // why it cannot tell
};

struct gate gate_check(const struct diff *diff, struct gate_request request);

static inline void gate_free(struct gate *gate)
{
	vector_free(&gate->doubts);
}
