// Finds what a command has left running, for an engine that does not see forks. Nothing in /proc
// links a process to an ancestor that has ended, so this has two parts: an inherited perf event
// proves that some descendant lives, and /proc suggests which. Use it from one thread.
#pragma once

#include "target/procfs/proc.h"

struct orphans;

// `command` has yet to start any process. NULL without perf events.
struct orphans *orphans_create(pid_t command);
void orphans_destroy(struct orphans *orphans);

// These are for after the command's end.

bool orphans_exist(const struct orphans *orphans);
// The processes of our cgroup that are younger than the command and that one of our own ancestors
// may have adopted, with their descendants. Some may have nothing to do with the command.
struct id_list orphans_guess(const struct orphans *orphans);
