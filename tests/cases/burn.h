/* Macros that every case uses. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Never inlined, cloned or merged: the function keeps its name and frame. */
#define KEEP __attribute__((noipa))

#define CHECK(ok)                    \
	do {                         \
		if (!(ok)) {         \
			perror(#ok); \
			exit(1);     \
		}                    \
	} while (0)

/* Repeat a statement until this thread has run for `ms` more milliseconds.
   A macro, so that the time is spent in the function that uses it.

   A host can freeze a virtual CPU for 100 ms. The thread's clock runs on then, but no timer fires.
   So a lap counts for at most a millisecond more than the lap before it took. */
#define FOR_CPU_MS(ms, ...)                                                                 \
	do {                                                                                \
		struct timespec from_, now_;                                                \
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now_);                              \
		for (long long left_ = (ms)*1000000LL, lap_ = 0; left_ > 0;) {              \
			long long most_ = lap_ + 1000000;                                   \
			from_ = now_;                                                       \
			__VA_ARGS__;                                                        \
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now_);                      \
			lap_ = (now_.tv_sec - from_.tv_sec) * 1000000000LL + now_.tv_nsec - \
			       from_.tv_nsec;                                               \
			left_ -= lap_ < most_ ? lap_ : most_;                               \
		}                                                                           \
	} while (0)

#define BURN_MS(ms)                                                         \
	FOR_CPU_MS(                                                         \
		ms, for (unsigned long i_ = 0, x_ = 1; i_ < 100000; i_++) { \
			x_ = x_ * x_ + 3;                                   \
			__asm__ volatile("" : "+r"(x_));                    \
		})
