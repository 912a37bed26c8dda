// Calls access() at the end of many call chains through two functions, and passes each chain as the
// path. With an argument, it first overflows an attached tracer's ring between two lines of input.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOIPA __attribute__((noipa))
#define LONGEST 60 // calls, which need more than the largest stack that is sent as a delta

static char chain[LONGEST + 1];

static void step(int depth);

// Their frames differ in size.
#define LINK(name, size)                           \
	NOIPA static void name(int depth)          \
	{                                          \
		volatile char frame[size] = { 0 }; \
		step(depth + 1);                   \
		frame[0]++;                        \
	}
LINK(l, 200)
LINK(r, 440)

NOIPA static void step(int depth)
{
	if (chain[depth])
		(chain[depth] == 'l' ? l : r)(depth);
	else
		(void)access(chain, F_OK);
}

// What earlier calls left between the frames would make two runs of one chain differ.
NOIPA static void wipe_stack(void)
{
	char below[8192];
	explicit_bzero(below, sizeof(below));
}

static void run_chain(const char *text)
{
	snprintf(chain, sizeof(chain), "%s", text);
	wipe_stack();
	step(0);
}

NOIPA static void flood(void)
{
	char ballast[1 << 20];
	memset(ballast, 1, sizeof(ballast));
	__asm__ volatile("" : : "r"(ballast) : "memory");
	for (int i = 0; i < 20; i++)
		(void)access("/flood", F_OK);
}

// The chain that is dropped comes again, on the same CPU.
static void overflow(void)
{
	cpu_set_t cpu = { 0 };
	CPU_SET(sched_getcpu(), &cpu);
	sched_setaffinity(0, sizeof(cpu), &cpu);
	getchar();
	run_chain("llrr");
	flood();
	run_chain("rrll");
	puts("flooded");
	fflush(stdout);
	getchar();
	run_chain("rrll");
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1)
		overflow();
	unsigned seed = 1;
	for (int i = 0; i < 300; i++) {
		size_t length = 1 + rand_r(&seed) % LONGEST,
		       kept = rand_r(&seed) % (strlen(chain) + 1);
		for (size_t at = kept; at < length; at++)
			chain[at] = "lr"[rand_r(&seed) % 2];
		chain[length] = '\0';
		step(0);
	}
	return 0;
}
