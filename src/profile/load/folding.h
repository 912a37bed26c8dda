// Applies the rule of capture/folding.h to all the stacks of a capture at once, in time that is
// linear in their number. Private to profile/.
#pragma once

#include "profile/profile.h"

// The profile has the capture's stacks at ids that are higher by `shift`, and its entries from
// `first_entry` on, with the profile's ids. Those entries and their waits get the folded stacks,
// and entries that then differ in nothing are added up.
void folding_apply(struct profile *profile, const struct capture *capture, uint32_t shift,
		   size_t first_entry);
