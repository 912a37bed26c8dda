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

enum caveat_kind {
	// These make a profile unfit to be judged, whatever its figures.
	CAVEAT_CUT_SHORT,
	CAVEAT_COMMAND_FAILED,
	CAVEAT_EMPTY,
	CAVEAT_FIXED_TIME, // it covers a span of time, and not an amount of work
	CAVEAT_IMPORTED, // how its command ended is unknown
	CAVEAT_GAPS, // in exact counts
	CAVEAT_THROTTLED, // for an unknown time
	CAVEAT_MOSTLY_MISSED,
	// This side has something that the other lacks.
	CAVEAT_KERNEL_SAMPLES,
	CAVEAT_ZEROED,
	// The sides differ in these.
	CAVEAT_ENGINES,
	CAVEAT_ARCHITECTURES,
	// The figures could be on either side of the limit.
	CAVEAT_MISSED,
	CAVEAT_INTERRUPTS,
	CAVEAT_DRIFT,
	CAVEAT_FEW_SAMPLES,
};

struct caveat {
	enum caveat_kind kind;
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
	VECTOR(struct caveat) caveats; // why it cannot tell
};

struct gate gate_check(const struct diff *diff, struct gate_request request);

static inline void gate_free(struct gate *gate)
{
	vector_free(&gate->caveats);
}
