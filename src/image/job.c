#include "image/job.h"

#include <signal.h>

#include "base/clock.h"

// The caller of these two holds the lock.

static void dequeue(struct job *job)
{
	struct job_pool *pool = job->pool;
	struct job *before = NULL, **link = &pool->first;
	for (; *link != job; link = &before->next)
		before = *link;
	*link = job->next;
	if (pool->last == job)
		pool->last = before;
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
	pthread_mutex_lock(&pool->lock);
	while (pool->first)
		run_queued(pool->first);
	pool->threads--;
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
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
	pthread_mutex_lock(&pool->lock);
	*(pool->last ? &pool->last->next : &pool->first) = job;
	pool->last = job;
	if (pool->threads < pool->max_threads && start_thread(pool))
		pool->threads++;
	if (!pool->threads)
		run_queued(job);
	pthread_mutex_unlock(&pool->lock);
}

void job_wait(struct job *job)
{
	if (job->is_done)
		return;
	struct job_pool *pool = job->pool;
	pthread_mutex_lock(&pool->lock);
	if (!job->is_done && !job->is_running)
		run_queued(job);
	while (!job->is_done)
		pthread_cond_wait(&pool->changed, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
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
	pthread_mutex_lock(&pool->lock);
	while (pool->threads && !code)
		code = pthread_cond_clockwait(&pool->changed, &pool->lock, CLOCK_MONOTONIC,
					      &deadline);
	pthread_mutex_unlock(&pool->lock);
	return !code;
}
