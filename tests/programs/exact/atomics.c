// Threads add to one counter. So does a signal handler.
#include <pthread.h>
#include <signal.h>

#include "../../cases/burn.h"

static _Atomic long counter;

static KEEP void add(void)
{
	counter++;
}

static KEEP void on_signal(int number)
{
	counter += 1000 * (number == SIGUSR1);
}

static KEEP void *work(void *unused)
{
	for (int i = 0; i < 20; i++)
		add();
	return unused;
}

int main(void)
{
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", counter);
}
