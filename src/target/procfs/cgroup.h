// sonde's own cgroups, of v1 or v2. Safe in any thread.
#pragma once

#include <sys/types.h>

#include "base/util.h"

// Whether the process is in exactly the same cgroups as sonde.
bool cgroup_is_ours(pid_t pid);
// Whether one of sonde's cgroups, or a visible ancestor, has a CPU bandwidth limit.
bool cgroup_has_cpu_quota(void);
