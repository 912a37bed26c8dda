// Holds threads of a launched command still, through the ptrace core. We are attached only from
// then until each has been let go. One thread makes all calls.
#pragma once

#include "base/map.h"
#include "target/tracer.h"

struct pause {
	struct launch *launch; // borrowed; set it in a zeroed struct
	bool is_on;
	struct tracer *tracer; // NULL while we are attached to nothing
	struct id_map tried; // the threads that we could not take, since the pause began
};

// Begins a pause if there is none, and makes the thread stop soon. One that a debugger has runs on.
void pause_thread(struct pause *pause, pid_t tid);
void pause_end(struct pause *pause);
// Call it every millisecond or so while there is a tracer.
void pause_tend(struct pause *pause);
void pause_deinit(struct pause *pause);
