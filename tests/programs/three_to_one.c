// Spends three quarters of its time and of its instructions in heavy(), and the rest in light().
// They take turns, so that a machine whose speed drifts slows both alike.
#include <stdlib.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin(long steps)
{
	unsigned long state = sink;
	for (long step = 0; step < steps; step++)
		state = state * state + step;
	sink = state;
}

__attribute__((noipa, aligned(64))) static void heavy(long steps)
{
	spin(3 * steps);
}

__attribute__((noipa, aligned(64))) static void light(long steps)
{
	spin(steps);
}

#ifndef ROUNDS
#define ROUNDS 400
#endif

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : ROUNDS;
	long steps = argc > 2 ? strtol(argv[2], NULL, 10) : 100000;
	for (long round = 0; round < rounds; round++) {
		heavy(steps + round * 997 % steps / 4);
		light(steps + round * 997 % steps / 4);
	}
}
