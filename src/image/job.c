#include "image/job.h"

#include <signal.h>

#include "base/clock.h"
#include "base/lock.h"

// The caller of these two holds the lock.

static void dequeue(struct job *job)
{
	vector_keep_if(queued, &job->pool->queue, *queued != job);
}

static void run_queued(struct job *job)
{
	struct job_pool *pool = job->pool;
	dequeue(job);
	job->is_running = true;
	pthread_mutex_unlock(&pool->lock);
	job->run(job);
	pthread_mutex_lock(&pool->lock);
	job->is_running = false;
	if (job->is_abandoned)
		job->destroy(job);
	else
		job->is_done = true;
	pthread_cond_broadcast(&pool->changed);
}

static void *work(void *context)
{
	struct job_pool *pool = context;
	SCOPED_LOCK(&pool->lock);
	while (pool->queue.count)
		run_queued(pool->queue.items[0]);
	pool->threads--;
	pthread_cond_broadcast(&pool->changed);
	return NULL;
}

// The thread blocks all signals but those of its own faults.
static bool start_thread(struct job_pool *pool)
{
	sigset_t blocked;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setsigmask_np(&attributes, &blocked);
	int code = pthread_create(&(pthread_t){ 0 }, &attributes, work, pool);
	pthread_attr_destroy(&attributes);
	return !code;
}

void job_start(struct job_pool *pool, struct job *job)
{
	job->pool = pool;
	SCOPED_LOCK(&pool->lock);
	vector_push(&pool->queue, job);
	if (pool->threads < pool->max_threads && start_thread(pool))
		pool->threads++;
	if (!pool->threads)
		run_queued(job);
}

void job_wait(struct job *job)
{
	if (job->is_done)
		return;
	struct job_pool *pool = job->pool;
	SCOPED_LOCK(&pool->lock);
	if (!job->is_done && !job->is_running)
		run_queued(job);
	while (!job->is_done)
		pthread_cond_wait(&pool->changed, &pool->lock);
}

void job_abandon(struct job *job)
{
	struct job_pool *pool = job->pool;
	pthread_mutex_lock(&pool->lock);
	bool is_running = job->is_abandoned = job->is_running;
	if (!is_running && !job->is_done)
		dequeue(job);
	pthread_mutex_unlock(&pool->lock);
	if (!is_running)
		job->destroy(job);
}

bool job_pool_wait(struct job_pool *pool, uint64_t timeout_ns)
{
	struct timespec deadline = timespec_of(now_ns() + timeout_ns);
	int code = 0;
	SCOPED_LOCK(&pool->lock);
	while (pool->threads && !code)
		code = pthread_cond_clockwait(&pool->changed, &pool->lock, CLOCK_MONOTONIC,
					      &deadline);
	return !code;
}
