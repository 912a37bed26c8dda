// Calls access() at the end of many routes through two functions, and passes the route as the path.
// With an argument, it first overflows an attached tracer between two lines of input.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define LONGEST 60 // steps, which take more than the largest stack that is sent as changes

static char route[LONGEST + 1];

static void step(int depth);

// Their frames differ in size.
#define TURN(name, size)                           \
	KEPT static void name(int depth)           \
	{                                          \
		volatile char frame[size] = { 0 }; \
		step(depth + 1);                   \
		frame[0]++;                        \
	}
TURN(l, 200)
TURN(r, 440)

KEPT static void step(int depth)
{
	if (route[depth])
		(route[depth] == 'l' ? l : r)(depth);
	else
		(void)access(route, F_OK);
}

// What earlier calls left between the frames would make a route differ from itself.
KEPT static void wipe_stack(void)
{
	char below[8192];
	explicit_bzero(below, sizeof(below));
}

static void take(const char *text)
{
	snprintf(route, sizeof(route), "%s", text);
	wipe_stack();
	step(0);
}

KEPT static void flood(void)
{
	char ballast[1 << 20];
	memset(ballast, 1, sizeof(ballast));
	__asm__ volatile("" : : "r"(ballast) : "memory");
	for (int i = 0; i < 20; i++)
		(void)access("/flood", F_OK);
}

// The route that is dropped comes again, on the same CPU.
static void overflow(void)
{
	cpu_set_t cpu = { 0 };
	CPU_SET(sched_getcpu(), &cpu);
	sched_setaffinity(0, sizeof(cpu), &cpu);
	getchar();
	take("llrr");
	flood();
	take("rrll");
	puts("flooded");
	fflush(stdout);
	getchar();
	take("rrll");
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1)
		overflow();
	unsigned seed = 1;
	for (int i = 0; i < 300; i++) {
		size_t length = 1 + rand_r(&seed) % LONGEST,
		       kept = rand_r(&seed) % (strlen(route) + 1);
		for (size_t at = kept; at < length; at++)
			route[at] = "lr"[rand_r(&seed) % 2];
		route[length] = '\0';
		step(0);
	}
	return 0;
}
