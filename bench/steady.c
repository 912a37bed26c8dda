// Works at a steady pace for a second, and prints how much longer that work took than it had to.
//
// A slowdown of 1 or 2% is too small to see in run times, since the machine's speed varies by more.
// So this reads the clock after each tiny step, and adds up the steps that took far too long. Other
// programs take the CPU rarely but for long, and a profiler often but briefly, so the median window
// shows only the profiler.
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define WINDOWS 101
#define WINDOW_NS (10 * NS_PER_MS)
#define LONGEST_STEP_NS 1000

static double slowdown_in_window(void)
{
	uint64_t start_ns = now_ns(), time_ns = start_ns, worked_ns = 1;
	while (time_ns - start_ns < WINDOW_NS) {
		for (unsigned long i = 0, x = 1; i < 100; i++) {
			x = x * x + 3;
			__asm__ volatile("" : "+r"(x));
		}
		uint64_t step_ns = now_ns() - time_ns;
		worked_ns += step_ns <= LONGEST_STEP_NS ? step_ns : 0;
		time_ns += step_ns;
	}
	return (double)(time_ns - start_ns) / (double)worked_ns - 1;
}

static int compare(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;
	return (left > right) - (left < right);
}

int main(void)
{
	double slowdowns[WINDOWS];
	for (int i = 0; i < WINDOWS; i++)
		slowdowns[i] = slowdown_in_window();
	qsort(slowdowns, WINDOWS, sizeof(*slowdowns), compare);
	printf("%f\n", slowdowns[WINDOWS / 2]);
}
