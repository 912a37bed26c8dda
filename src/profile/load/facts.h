// Adds what each capture says of itself to a profile's facts. Private to profile/.
#pragma once

#include "profile/profile.h"

// Call it once the capture has been read to its end. It takes over the capture's damage.
void facts_add_capture(struct profile *profile, struct capture *capture,
		       const struct labels *labels);

// A note that the profile already has is not added again.
void facts_add_note(struct profile *profile, const char *text);

// The index of an event in the list of those that were sampled, to which it is added if need be.
size_t facts_list_event(struct profile *profile, const char *name);
