// Background jobs. A pool starts threads as jobs arrive, up to its limit, and they exit when no job
// is left. Safe in any thread.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct job {
	void (*run)(struct job *job);
	// For job_abandon().
	void (*destroy)(struct job *job);

	// The rest is private.
	struct job_pool *pool;
	bool is_running, is_abandoned;
	atomic_bool is_done;
};

struct job_pool {
	unsigned max_threads;

	// The rest is private.
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VECTOR(struct job *) queue; // oldest first
	unsigned threads;
};

#define JOB_POOL_INIT(max_threads)                                               \
	{                                                                        \
		max_threads, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
	}

// The job must not move until it is done or destroyed. If no thread can be created, it runs now.
void job_start(struct job_pool *pool, struct job *job);

static inline bool job_is_done(const struct job *job)
{
	return job->is_done;
}

// A job that is still queued runs on the calling thread.
void job_wait(struct job *job);
// Destroys the job: now, or at its end if it is running.
void job_abandon(struct job *job);

// Waits for up to `timeout_ns`, and returns whether all the pool's threads have ended.
bool job_pool_wait(struct job_pool *pool, uint64_t timeout_ns);
