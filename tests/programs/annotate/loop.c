// Tests find lines by the comments at their ends.
#include <stdio.h>
#include <stdlib.h>

#include "mix.h"

static volatile unsigned long sink;

__attribute__((noipa)) static int depth(int n)
{
	return n ? depth(n - 1) ^ n : 0; // recurses
}

__attribute__((cold, noipa)) static void rare(long step)
{
	sink += step;
}

__attribute__((noipa)) static void work(long steps)
{
	for (long step = 0; step < steps; step++) { // loops
		sink = mix(sink + step); // inlines
		if (step % 4 == 0) // tests
			sink += depth(3); // calls
		if (step == -sink - 1) // never
			rare(step); // cold
	}
}

int main(int argc, char **argv)
{
	work(argc > 1 ? strtol(argv[1], NULL, 10) : 1000);
	puts("done"); // imports
	return fflush(stdout); // writes
}
