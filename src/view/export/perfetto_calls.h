// A Perfetto trace of the calls in a trace of branches, in their true order. Each thread has a
// clock of its own, on which an instruction takes a nanosecond. Memory follows the depth of the
// calls, not their number.
#pragma once

#include "view/export/format.h"

MUST_USE replay_writer perfetto_write_calls;
