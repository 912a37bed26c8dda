// Stands for whatever program an example in the docs names. It has the functions and the thread
// that they ask about, and runs for 30 ms of CPU time. About half is in malloc.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // the docs' own compiler commands do not set it
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *volatile block;
static volatile unsigned long sink;

__attribute__((noinline)) static void mix(void)
{
	for (int step = 0; step < 500000; step++)
		sink = sink * sink + step;
}

__attribute__((noinline)) static void parse(void)
{
	mix();
	for (int i = 0; i < 20000; i++) {
		block = malloc(2000);
		free(block);
	}
	sink++;
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	clock_t end = clock() + CLOCKS_PER_SEC * 30 / 1000;
	while (clock() < end)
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
