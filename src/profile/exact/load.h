// Reads captures of `sonde calls` and `sonde branches` into a profile. Private to profile/.
#pragma once

#include "profile/exact/sums.h"
#include "profile/load/merge.h"

// Fails unless the capture, which has been read as far as its first count, sample or call, can be
// added to the profile in the way that is asked for. `form` may be any.
MUST_USE struct error *exact_admit(const struct profile_request *request,
				   const struct profile *profile, const struct capture *capture,
				   const struct measure_form *form);

// Reads an exact capture on from `record`, which is NULL if it has ended, and merges it.
MUST_USE struct error *exact_load(const struct profile_request *request, struct merger *merger,
				  struct exact_sums *sums, struct capture *capture,
				  struct capture_record *record);
