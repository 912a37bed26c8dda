// One figure in two profiles, and whether the difference is real.
//
// Two things make figures differ when the code does not. Sampling noise is chance in where the
// samples fell, and the counts tell how large it can be. Drift is the machine running faster or
// slower. Two captures cannot measure that, so it gets an allowance, and the rest of the profile
// serves as a yardstick: a slower machine slows everything, and slower code only itself.
#pragma once

#include "profile/diff/match.h"

enum verdict {
	VERDICT_SAME, // exactly
	VERDICT_NOISE,
	VERDICT_DRIFT, // more than sampling noise, but not set apart from the machine's speed
	VERDICT_UP,
	VERDICT_DOWN,
};

struct change {
	uint64_t samples[SIDES];
	uint64_t weight[SIDES]; // comparable, whatever the sampling rates
	enum verdict verdict;
};

// What the figures of one comparison are judged by.
struct change_scale {
	struct change whole;
	bool is_sampled;
	double drift; // 0.5 if the machine may have been 1.5 times as slow, or as fast
	size_t tests; // how many figures are judged, counting those that change_is_testable()
};

// The most that chance has of making any figure of a comparison look real.
#define CHANGE_FALSE_ALARM_PERCENT 1

bool change_is_testable(const struct change *change);
enum verdict change_judge(const struct change *change, const struct change_scale *scale);

// Its delta, less the part that follows from the rest of the profile drifting the same way.
double change_beyond_drift(const struct change *change, const struct change_scale *scale);

static inline bool change_is_real(const struct change *change)
{
	return change->verdict >= VERDICT_UP;
}

// How much it has to tell: 2 for a real change, 1 for drift, and 0 for what chance explains.
static inline int change_standing(const struct change *change)
{
	return change_is_real(change) + (change->verdict >= VERDICT_DRIFT);
}

static inline double change_delta(const struct change *change)
{
	return (double)change->weight[AFTER] - (double)change->weight[BEFORE];
}

// Its share of that side's whole.
static inline double change_percent(const struct change *part, const struct change *whole,
				    enum side side)
{
	return sum_percent((struct sum){ .weight = part->weight[side] },
			   (struct sum){ .weight = whole->weight[side] });
}
