#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

#define MAX_HELPERS 15

struct jobs {
	void (*job)(void *context, size_t index);
	void *context;
	size_t count;
	_Atomic size_t next;
	cpu_set_t cpus; // the caller's
};

static void *work(void *context)
{
	struct jobs *jobs = context;
	for (size_t index; (index = jobs->next++) < jobs->count;)
		jobs->job(jobs->context, index);
	return NULL;
}

static void *help(void *context)
{
	const struct jobs *jobs = context;
	sched_setaffinity(0, sizeof(jobs->cpus), &jobs->cpus);
	return work(context);
}

// The kernel may start a thread on its creator's CPU, and take milliseconds to migrate either.
static bool start_elsewhere(pthread_t *ret, struct jobs *jobs)
{
	cpu_set_t others = jobs->cpus;
	CPU_CLR(sched_getcpu(), &others);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(others), &others);
	bool has_started = pthread_create(ret, &attributes, help, jobs) == 0;
	pthread_attr_destroy(&attributes);
	return has_started || pthread_create(ret, NULL, work, jobs) == 0;
}

size_t usable_cpus(void)
{
	cpu_set_t cpus;
	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : SIZE_MAX;
}

void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context)
{
	struct jobs jobs = { job, context, count };
	pthread_t helpers[MAX_HELPERS];
	size_t started = 0, threads = MIN(count, usable_cpus());
	sched_getaffinity(0, sizeof(jobs.cpus), &jobs.cpus);
	while (started + 1 < threads && started < ARRAY_LEN(helpers) &&
	       start_elsewhere(&helpers[started], &jobs))
		started++;
	work(&jobs);
	while (started)
		pthread_join(helpers[--started], NULL);
}
