// BOLT's pre-aggregated profile, which `perf2bolt --pa` reads: how often each branch of one image
// was taken, and each range between two branches ran.
#pragma once

#include "profile/branch_walk.h"
#include "view/output.h"

// Writes the image that the filter selects, or else the program that took the most branches. It
// appends to `remark` what the user should know, and writes nothing if it fails.
MUST_USE struct error *bolt_write(struct output *out, struct branch_walk *walk,
				  struct buffer *remark);
