// 300 threads all compute at once, for 5 ms each.
#include <pthread.h>

#include "../../cases/burn.h"

#define THREADS 300

static pthread_barrier_t start;

static KEEP void *compute(void *unused)
{
	pthread_barrier_wait(&start);
	BURN_MS(5);
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&start, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, compute, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
