// Nested inlined calls, and the clones that an optimiser makes of a function.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

int work(int rounds);
static volatile int sink;

INLINE void innermost(int value)
{
	sink = value * 3;
}

INLINE void middle(int value)
{
	for (int i = 0; i < value; i++)
		innermost(i + sink);
}

__attribute__((noinline)) static void cloned(int value, int constant)
{
	for (int i = 0; i < value; i++)
		sink += constant;
}

__attribute__((noinline)) int work(int rounds)
{
	if (rounds > 1000) {
		puts("too many");
		abort();
	}
	middle(rounds);
	cloned(rounds, 7);
	return sink;
}

int main(int argc, char **argv)
{
	return work(argc + (int)strlen(argv[0]));
}
