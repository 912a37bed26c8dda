// Takes the frames that a request does not show out of all the stacks of a capture at once, in time
// that is linear in their number. Private to profile/.
#pragma once

#include "profile/load/request.h"

// The profile has the capture's stacks at ids that are higher by `shift`, and its entries from
// `first_entry` on, with the profile's ids. Those entries and their waits get the folded stacks,
// and entries that then differ in nothing are added up.
void folding_apply(struct profile *profile, const struct capture *capture, enum shown_frames frames,
		   uint32_t shift, size_t first_entry);
