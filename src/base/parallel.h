// Spreads independent jobs over the CPUs that we may use.
#pragma once

#include "base/util.h"

// The number of CPUs in our affinity mask, or SIZE_MAX if they do not fit in a cpu_set_t.
size_t usable_cpus(void);

// Calls job(context, index) for each index below `count`, starting them in that order, and returns
// when all are done. The caller's thread takes its share, or runs all if no thread can be created.
void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context);
