// Decides whether to wait for another CPU by spinning. That beats being woken, but only while the
// other side has a CPU to run on, so each spin that comes to nothing doubles the number of turns
// that are skipped. A zeroed one is ready.
#pragma once

#include "base/clock.h"
#include "base/util.h"

// A thread on another CPU stops within this time, if it runs at all.
#define SPIN_NS (150 * NS_PER_US)
#define SPIN_MOST_SKIPS 63

struct spin {
	uint64_t until_ns;
	unsigned skips, penalty;
	unsigned most_skips; // 0 for SPIN_MOST_SKIPS; more suits turns that are far shorter than a
			     // spin
};

// Returns whether this turn is one to skip, and if so counts it.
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

// Takes the outcome of one look, and returns whether to look again.
static inline bool spin_again(struct spin *spin, bool has_arrived)
{
	if (has_arrived) {
		spin->penalty /= 2;
		return false;
	}
	if (now_ns() < spin->until_ns)
		return true;
	spin->skips = spin->penalty;
	spin->penalty = MIN(2 * spin->penalty + 1, spin->most_skips ?: SPIN_MOST_SKIPS);
	return false;
}
