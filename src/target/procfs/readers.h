// Finds the processes that carry our output to the user: those that read our pipes or the other end
// of our terminal, and those that read theirs in turn. Tracing such a process would be a feedback
// loop.
#pragma once

#include "target/procfs/proc.h"

// The caller frees the list.
struct id_list readers_find(void);
