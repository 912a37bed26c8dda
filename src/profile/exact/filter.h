// Applies a filter on images or functions to a profile's exact counts. Private to profile/.
#pragma once

#include "profile/profile.h"

// Keeps the counts whose code is in a marked image and at a marked place. NULL allows all.
void exact_filter(struct profile *profile, const bool *images, const bool *places);
