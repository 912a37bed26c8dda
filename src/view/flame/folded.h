// Folded stacks, as flamegraph.pl reads them: `comm;outermost;...;leaf SAMPLES`, in a stable order.
// A trace has calls or their nanoseconds in place of samples.
#pragma once

#include "profile/sum/resample.h"
#include "view/text/output.h"

// The format has no weights, so `profile` should come from resample().
void folded_put(struct output *out, const struct profile *profile);
