// Resampling: sample counts in proportion to their weights, for the formats that have no weights.
//
// Samples weigh unequally when the kernel varies the period to keep a frequency, and when captures
// of different rates are summed. Resampling distributes the same total number of samples by weight.
#pragma once

#include "profile/profile.h"

struct resampled {
	// Borrows from the original profile. The entries are the same except for their counts,
	// which may now be 0. The timeline omits samples whose count became 0.
	struct profile profile;
	// 0 if the counts needed no change. Otherwise, the count that a sample of the mean weight
	// gets: 1, or with `may_scale` a power of ten if rounding would distort the shares.
	uint64_t scale;
};

struct resampled resample(const struct profile *profile, bool may_scale);
void resampled_free(struct resampled *resampled);
