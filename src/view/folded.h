// Folded stacks, as flamegraph.pl reads them: `comm;outermost;...;leaf SAMPLES`, in a stable order.
// A trace has calls or their nanoseconds in place of samples.
#pragma once

#include "profile/profile.h"
#include "view/output.h"

void folded_write(struct output *out, const struct profile *profile);
