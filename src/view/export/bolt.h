// BOLT's pre-aggregated profile, which `perf2bolt --pa` reads: how often each branch of one image
// was taken, and each range between two branches ran.
#pragma once

#include "view/export/format.h"

// Writes the image that the filter selects, or else the program that took the most branches.
MUST_USE branch_writer bolt_write;
