// Detects a bug of many kernels since 5.12. They build one mapping record for all events, and once
// an event has asked for a build id, leave that flag set for the rest. Another profiler then takes
// a device and an inode for a build id, and loses the file's symbols. Use it from one thread.
#pragma once

#include <stdbool.h>

// Whether a trial shows that asking for build ids does not affect other events.
bool build_ids_are_private(void);
