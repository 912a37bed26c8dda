// Reads sources into a profile, each capture in one pass. Memory grows with the number of distinct
// stacks, not of samples.
#pragma once

#include "profile/load/request.h"

// Fails if the captures have different measures, or if the filter leaves no sample. A capture that
// stops early is no error, and is reported in the profile's facts.
MUST_USE struct error *profile_load(const struct profile_request *request, struct profile **ret);
