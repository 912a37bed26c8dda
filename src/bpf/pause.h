// Stops threads of a launched command with ptrace, while its events come faster than they can be
// handled. sonde is attached to a thread only during the pause. One thread makes all calls.
#pragma once

#include "base/map.h"
#include "target/ptrace/tracer.h"

struct thread_pause {
	struct launch *launch; // borrowed; set it in a zeroed struct
	bool is_active;
	struct tracer *tracer; // NULL while no thread is attached
	struct id_map refused; // the threads that could not be attached during this pause
};

// Begins a pause if there is none, and makes the thread stop soon. A thread that a debugger is
// attached to keeps running.
void pause_thread(struct thread_pause *pause, pid_t tid);
void pause_end(struct thread_pause *pause);
// Handles ptrace stops. Call it about every millisecond while `tracer` is set.
void pause_poll(struct thread_pause *pause);
void pause_deinit(struct thread_pause *pause);
