#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

#define MOST_HELPERS 15

struct jobs {
	void (*job)(void *context, size_t index);
	void *context;
	size_t count;
	_Atomic size_t next;
};

static void *work(void *context)
{
	struct jobs *jobs = context;
	for (size_t index; (index = jobs->next++) < jobs->count;)
		jobs->job(jobs->context, index);
	return NULL;
}

size_t usable_cpus(void)
{
	cpu_set_t cpus;
	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : SIZE_MAX;
}

void parallel_for(size_t count, void (*job)(void *context, size_t index), void *context)
{
	struct jobs jobs = { job, context, count };
	pthread_t helpers[MOST_HELPERS];
	size_t started = 0, threads = MIN(count, usable_cpus());
	while (started + 1 < threads && started < ARRAY_LEN(helpers) &&
	       pthread_create(&helpers[started], NULL, work, &jobs) == 0)
		started++;
	work(&jobs);
	while (started)
		pthread_join(helpers[--started], NULL);
}
