// Keeps the CPUs of a tracer and its tracee awake through a flood of stops. A VM's CPU halts as
// soon as it has nothing to run, and some hosts take 400 µs to wake it, which is twenty times the
// rest of a stop. Where resuming turns out to be slow, a thread of the lowest priority spins on
// each.
//
// The tracer's thread makes all calls. A zeroed one is ready, and must not be moved.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/util.h"

struct spinner {
	_Atomic uint64_t resumes; // that the thread has yet to count
	_Atomic bool is_closing;
	sem_t is_wanted;
	pthread_t thread;
	bool has_thread;
};

struct warmer {
	struct spinner theirs, ours;
	uint64_t next_look_ns, spell_ends_ns;
	uint8_t were_slow; // a bit for each of the latest resumings
	pid_t neighbour; // the latest process that was found to lose nothing by it
};

// Tells it that a thread has just been resumed, by a call that began at `start_ns`.
void warmer_note_resume(struct warmer *warmer, pid_t pid, pid_t tid, uint64_t start_ns);
void warmer_deinit(struct warmer *warmer);
