// A process with its descendants, as /proc has them at this moment.
#pragma once

#include "target/proc.h"

// Parents come before their children, and zombies are left out. A process whose parent has ended
// belongs to another family by now.
struct id_list family_of(pid_t pid, bool with_descendants);
