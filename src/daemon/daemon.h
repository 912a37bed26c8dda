// Records the machine or a cgroup into the current session of a session directory, slice by slice,
// until it is told to stop. It survives a full disk and a cgroup that comes and goes. It takes over
// the process's signals, so a process can run only one.
#pragma once

#include "daemon/protocol.h"
#include "daemon/setup.h"

// Fails only if it cannot start. Unless `starter` is -1, that socket gets a reply once the daemon
// has started.
MUST_USE struct error *daemon_run(const struct daemon_setup *setup, int starter);

// Runs it in a new process, detached from our terminal and descriptors, and gives its first status.
// Call it before starting any thread.
MUST_USE struct error *daemon_spawn(const struct daemon_setup *setup, struct settings_file *status);
