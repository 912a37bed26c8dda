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

/* Repeat a statement until this thread has used `ms` more milliseconds of CPU.
   A macro, so that the time is spent in the function that uses it. */
#define FOR_CPU_MS(ms, ...)                                            \
	do {                                                           \
		struct timespec from_, now_;                           \
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &from_);        \
		do {                                                   \
			__VA_ARGS__;                                   \
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now_); \
		} while ((now_.tv_sec - from_.tv_sec) * 1000000000LL + \
				 (now_.tv_nsec - from_.tv_nsec) <      \
			 (ms)*1000000LL);                              \
	} while (0)

#define BURN_MS(ms)                                                         \
	FOR_CPU_MS(                                                         \
		ms, for (unsigned long i_ = 0, x_ = 1; i_ < 100000; i_++) { \
			x_ = x_ * x_ + 3;                                   \
			__asm__ volatile("" : "+r"(x_));                    \
		})
