// Many kernels since 5.12 write one mapping record for all events, and once an event has asked for
// a build id in it, leave that flag set for the events that follow. Another profiler then takes a
// device and an inode for a build id, and loses the file's names. Use it from one thread.
#pragma once

#include <stdbool.h>

// Whether a trial shows that we can ask for build ids without doing that.
bool build_ids_are_private(void);
