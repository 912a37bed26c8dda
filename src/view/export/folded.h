// Folded stacks, as flamegraph.pl reads them: `comm;outermost;...;leaf SAMPLES`, in a stable order.
// A trace has calls or their nanoseconds in place of samples.
#pragma once

#include "view/export/format.h"

MUST_USE profile_writer folded_write;
