// Processes with their descendants, as /proc has them at this moment. Safe in any thread.
#pragma once

#include "target/procfs/proc.h"

// Appends the descendants of those in `family`, each after its parent. It leaves out zombies, and
// sonde with its own descendants. It misses a process whose parent has ended, since that has been
// adopted.
void family_add_descendants(struct id_list *family);

// The same for a single process, which comes first in the list.
struct id_list family_of(pid_t pid, bool with_descendants);

// Appends the processes as "nginx (10, 11), sh (12)". A long list is cut short with a count.
void family_put_names(struct buffer *out, const struct id_list *pids);
