// Spreads independent jobs over the CPUs that we may use.
#pragma once

#include "base/util.h"

// SIZE_MAX if there are too many to tell.
size_t usable_cpus(void);

// Calls job(context, index) for each index below `count`, starting them in that order, and returns
// when all are done. The caller's thread takes its share, and all of them if no other can be had.
void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context);
