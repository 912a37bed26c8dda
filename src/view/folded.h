// Folded stacks, as flamegraph.pl reads them: `comm;outermost;...;leaf SAMPLES`, in a stable order.
#pragma once

#include "profile/profile.h"
#include "view/output.h"

void folded_write(struct output *out, const struct profile *profile);
