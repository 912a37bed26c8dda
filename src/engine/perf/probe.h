// Hardware counters can open and never fire, so one counts as present only once it has delivered.
#pragma once

#include "base/error.h"

// Samples the cycles of the calling thread for a moment. NULL if a sample arrived.
MUST_USE struct error *probe_cycles(void);
