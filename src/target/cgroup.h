// The cgroups that we run in, of either version. Safe in any thread.
#pragma once

#include <sys/types.h>

#include "base/util.h"

// Whether the process is in all the same ones.
bool cgroup_is_ours(pid_t pid);
// Whether one of them, or one above that we can see, limits our CPU time.
bool cgroup_has_cpu_quota(void);
