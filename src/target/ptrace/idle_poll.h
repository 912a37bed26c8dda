// Keeps the CPUs of a tracer and its tracee from halting between frequent stops, as the kernel's
// idle=poll would. A VM's CPU halts as soon as it is idle, and some hosts take 400 µs to wake it,
// twenty times the rest of a stop. While resumes are slow, a SCHED_IDLE thread spins on each CPU.
//
// The tracer's thread makes all calls. A zeroed poller is ready, and must not be moved.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/util.h"

struct spinner {
	_Atomic uint64_t resumes; // not yet added to the thread's budget
	_Atomic bool is_closing;
	sem_t is_wanted;
	pthread_t thread;
	bool has_thread;
};

struct idle_poller {
	struct spinner tracee_cpu, tracer_cpu;
	uint64_t next_check_ns, active_until_ns;
	uint8_t slow_history; // a bit for each of the last eight resumes
	pid_t harmless_pid; // the last process for which spinning was found to be harmless
};

// Call it just after resuming a thread, with the time at which the ptrace request began.
void idle_poll_note_resume(struct idle_poller *poller, pid_t pid, pid_t tid, uint64_t start_ns);
void idle_poll_deinit(struct idle_poller *poller);
