// A thread's own view of its time.
#pragma once

#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "../../cases/burn.h"

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// Reads a clock, less the time for which the thread has been queued for a CPU. `schedstat` is its
// file of that name, or -1 if the kernel has none.
static int64_t unqueued_ns(int schedstat, int64_t (*clock_ns)(void))
{
	for (int64_t before_ns = -1;;) {
		char text[80] = "0 0";
		int64_t now_ns = clock_ns();
		CHECK(schedstat < 0 || pread(schedstat, text, sizeof(text) - 1, 0) > 0);
		int64_t queued_ns = strtoll(strchr(text, ' '), NULL, 10);
		if (queued_ns == before_ns)
			return now_ns - queued_ns;
		before_ns = queued_ns;
	}
}

static int64_t wall_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}
