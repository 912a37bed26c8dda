// The text that `perf script --header` prints for samples with call chains, in its default fields.
#pragma once

#include "view/export/format.h"

// For samples or system calls, loaded with `keep_timeline`.
MUST_USE profile_writer perf_script_write;
