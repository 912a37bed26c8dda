// Spreads independent jobs over the CPUs that we may use.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/util.h"

// SIZE_MAX if there are too many to tell.
size_t usable_cpus(void);

// Calls job(context, index) for each index below `count`, starting them in that order, and returns
// when all are done. The caller's thread takes its share, and all of them if no other can be had.
void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context);

// One job on a thread of its own, which gives way to others until somebody waits for it. Zeroed, it
// is done.
struct errand {
	void (*job)(void *context);
	void *context;
	pthread_t thread;
	_Atomic pid_t tid; // while it gives way
};

// Does nothing if no thread can be had.
void errand_start(struct errand *errand, void (*job)(void *context), void *context);
void errand_await(struct errand *errand);
