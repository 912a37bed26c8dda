// Calls often() three times for each call of seldom(). With -DLIBRARY it has no main(), and with
// -DCALLER nothing else. A second argument turns on a fast timer, whose signals land anywhere.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

unsigned long split(unsigned long rounds);

#ifndef CALLER
static volatile unsigned long sum;

__attribute__((noinline)) static void often(void)
{
	sum += 7;
}

__attribute__((noinline)) static void seldom(void)
{
	sum *= 3;
}

__attribute__((noinline)) unsigned long split(unsigned long rounds)
{
#pragma clang loop unroll(disable)
	for (unsigned long round = 0; round < rounds; round++) {
		if (round % 4)
			often();
		else
			seldom();
	}
	return sum;
}
#endif

#ifndef LIBRARY
static volatile sig_atomic_t ticks;

static void tick(int number)
{
	ticks += number == SIGALRM;
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		signal(SIGALRM, tick);
		setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
	}
	unsigned long result = 0;
	do
		result = split(strtoul(argv[1], NULL, 10));
	while (argc > 2 && ticks < 20);
	printf("%lu\n", result);
	return 0;
}
#endif
