// Adaptive spinning while waiting for another CPU. Spinning is faster than sleeping, but only while
// the other side has a CPU to run on, so each failed spin doubles the number of waits that skip
// spinning. Start it zeroed.
#pragma once

#include "base/clock.h"
#include "base/util.h"

// A thread on another CPU stops within this time, if it runs at all.
#define SPIN_NS (150 * NS_PER_US)
#define SPIN_MAX_SKIPS 63

struct spin {
	uint64_t until_ns;
	unsigned skips, penalty;
	unsigned max_skips; // 0 for SPIN_MAX_SKIPS; raise it if waits are very frequent
};

// Returns whether this wait should skip spinning, and if so counts it.
static inline bool spin_skip(struct spin *spin)
{
	if (!spin->skips)
		return false;
	spin->skips--;
	return true;
}

// Returns whether to spin this time.
static inline bool spin_begin(struct spin *spin)
{
	if (spin_skip(spin))
		return false;
	spin->until_ns = now_ns() + SPIN_NS;
	return true;
}

// Takes the outcome of one poll, and returns whether to poll again.
static inline bool spin_again(struct spin *spin, bool has_arrived)
{
	if (has_arrived) {
		spin->penalty /= 2;
		return false;
	}
	if (now_ns() < spin->until_ns)
		return true;
	spin->skips = spin->penalty;
	spin->penalty = MIN(2 * spin->penalty + 1, spin->max_skips ?: SPIN_MAX_SKIPS);
	return false;
}
