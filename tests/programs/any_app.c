// Stands for whatever program an example in the docs names. It has the functions and the thread
// that they ask about, and runs for 40 ms of CPU time. Most is in malloc and free.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // the docs' own compiler commands do not set it
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *volatile block;
static volatile unsigned long sink;

#define MS (CLOCKS_PER_SEC / 1000)

__attribute__((noinline)) static void mix(void)
{
	for (int step = 0; step < 100000; step++)
		sink = sink * sink + step;
}

__attribute__((noinline)) static void parse(void)
{
	clock_t start = clock();
	while (clock() < start + 15 * MS)
		mix();
	while (clock() < start + 40 * MS) {
		for (int i = 0; i < 20000; i++) {
			block = malloc(2000);
			free(block);
		}
	}
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	parse();
	return unused;
}

int main(void)
{
	FILE *settings = fopen("app.conf", "r");
	if (settings)
		fclose(settings);
	pthread_t worker;
	return pthread_create(&worker, NULL, work, NULL) || pthread_join(worker, NULL);
}
