// Time, in nanoseconds.
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t timespec_ns(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_S),
				  .tv_nsec = (long)(ns % NS_PER_S) };
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec time = { 0 };
	clock_gettime(clock, &time);
	return timespec_ns(time);
}

// The clock that every event is stamped with.
static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}
