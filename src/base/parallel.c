#include "base/parallel.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#define MOST_HELPERS 15
#define GIVING_WAY 10 // in nice values, which leaves a tenth of a CPU that another wants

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

// With no CPU idle, the kernel may start it on the caller's, and leave it there for longer than the
// jobs take.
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
	pthread_t helpers[MOST_HELPERS];
	size_t started = 0, threads = MIN(count, usable_cpus());
	sched_getaffinity(0, sizeof(jobs.cpus), &jobs.cpus);
	while (started + 1 < threads && started < ARRAY_LEN(helpers) &&
	       start_elsewhere(&helpers[started], &jobs))
		started++;
	work(&jobs);
	while (started)
		pthread_join(helpers[--started], NULL);
}

static void *run_errand(void *context)
{
	struct errand *errand = context;
	setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + GIVING_WAY);
	errand->tid = gettid();
	errand->job(errand->context);
	errand->tid = 0;
	return NULL;
}

void errand_start(struct errand *errand, void (*job)(void *context), void *context)
{
	*errand = (struct errand){ job, context };
	if (pthread_create(&errand->thread, NULL, run_errand, errand))
		errand->job = NULL;
}

// Only a privileged process can take a priority back.
void errand_await(struct errand *errand)
{
	if (!errand->job)
		return;
	pid_t tid = errand->tid;
	if (tid)
		setpriority(PRIO_PROCESS, tid, getpriority(PRIO_PROCESS, gettid()));
	pthread_join(errand->thread, NULL);
	errand->job = NULL;
}
