// Reads captures of `sonde calls` and `sonde branches` into a profile. Private to profile/.
#pragma once

#include "profile/exact/sums.h"
#include "profile/load/merge.h"

// Checks that the capture can be added to the profile, and has what `request` asks for. It must
// have been read up to its first count, sample or call, and need not be an exact one.
MUST_USE struct error *exact_check_compatible(const struct profile_request *request,
					      const struct profile *profile,
					      const struct capture *capture,
					      const struct measure_form *form);

// Reads the rest of an exact capture, starting with `record`, and merges it into the profile.
// `record` is NULL if the capture has ended.
MUST_USE struct error *exact_load(const struct profile_request *request, struct merger *merger,
				  struct exact_sums *sums, struct capture *capture,
				  struct capture_record *record);
