// Times the unwinder on a command's real samples. A first pass fills its tables. The passes that
// count then go through all the samples in turn, so their stacks are not left in the CPU's caches.
#include <stdio.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "samples.h"

#define PASSES 20

static size_t unwind_all(const struct samples *samples)
{
	static struct unwind_frame frames[RECORDER_MAX_DEPTH];
	size_t count = 0;
	vector_for_each(sample, &samples->all)
		count += samples_unwind(sample, frames, ARRAY_LEN(frames)).depth;
	return count;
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
	size_t frames = unwind_all(&samples);
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int pass = 0; pass < PASSES; pass++)
		unwind_all(&samples);
	double pass_ns = (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / PASSES;
	printf("%.1f ns/frame over %zu frames of %zu samples\n", pass_ns / (double)frames, frames,
	       samples.all.count);
	return EXIT_SUCCESS;
}
