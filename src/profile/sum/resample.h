// Counts of samples that have the shares of their weights, for the formats that can only count.
//
// Samples weigh unequally when the kernel varies the period to keep a frequency, and when captures
// of different rates are summed. Resampling shares out the same number of samples by weight.
#pragma once

#include "profile/profile.h"

struct resampled {
	// It borrows from the original. The entries are the same but for their counts, which may
	// now be 0. The timeline has only moments that still count.
	struct profile profile;
	// 0 if the counts were good as they were. Else how many counts stand for a sample of the
	// mean weight: 1, or with `may_scale` a power of ten if there are too few to round.
	uint64_t scale;
};

struct resampled resample(const struct profile *profile, bool may_scale);
void resampled_free(struct resampled *resampled);
