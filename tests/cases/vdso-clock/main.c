#include "../burn.h"

static KEEP int clock_spin(void)
{
	struct timespec t;
	int failed = 0;
	FOR_CPU_MS(400,
		   for (int i = 0; i < 10000; i++) failed |= clock_gettime(CLOCK_MONOTONIC, &t));
	return failed;
}

static KEEP int watch_clock(void)
{
	return !clock_spin();
}

int main(void)
{
	printf("clock readable: %d\n", watch_clock());
	return 0;
}
