// Times the unwinder on a command's real samples, after a first pass has filled its tables: once
// with each stack in the CPU's caches, and once with all the samples in turn, so that none is.
#include <stdio.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "samples.h"

#define PASSES 20

// In ns for a frame.
static double time_passes(const struct samples *samples, int passes, int repeats)
{
	static struct unwind_frame frames[RECORDER_MAX_DEPTH];
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	size_t count = 0;
	for (int pass = 0; pass < passes; pass++) {
		vector_for_each(sample, &samples->all) {
			for (int repeat = 0; repeat < repeats; repeat++)
				count += samples_unwind(sample, frames, ARRAY_LEN(frames)).depth;
		}
	}
	return (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double)count;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs("usage: unwind COMMAND [ARG...]\n", stderr);
		return EXIT_USAGE;
	}
	AUTO(samples_deinit) struct samples samples;
	if (cli_finish(samples_init(&samples, argv + 1, 999)))
		return EXIT_FAILURE;
	time_passes(&samples, 1, 1);
	double warm_ns = time_passes(&samples, 1, PASSES),
	       cold_ns = time_passes(&samples, PASSES, 1);
	printf("%.1f %.1f ns a frame, warm and with cold stacks, over %zu samples\n", warm_ns,
	       cold_ns, samples.all.count);
	return EXIT_SUCCESS;
}
