// Writes a capture of a large made-up program to standard output, for timing the reading commands.
//
//	synthesize SAMPLES
//
// Every stack has at least one sample, so captures of any size have the same stacks. As in a real
// program, a few stacks are hot: an eighth of them get half of the remaining samples.
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "capture/writer.h"

#define STACKS 500000
#define DEEPEST 32
#define FUNCTIONS 20000
#define FRAMES (8 * FUNCTIONS)
#define FUNCTION_SIZE 256
#define THREADS 8
#define PID 1000
#define PERIOD_NS NS_PER_MS

struct maker {
	struct capture_writer *writer;
	uint64_t random, samples;
};

static uint32_t random_below(struct maker *maker, uint32_t limit)
{
	maker->random = maker->random * 6364136223846793005 + 1442695040888963407;
	return (maker->random >> 32) * limit >> 32;
}

static void define_program(struct capture_writer *writer)
{
	CAPTURE_WRITE(writer, CAPTURE_META,
		      .meta = { "synthesize", "perf", "./app", "host", "6.1.0", "x86_64" });
	CAPTURE_WRITE(writer, CAPTURE_EVENT,
		      .event = { "cpu-clock", "nanoseconds", NS_PER_S / PERIOD_NS });
	uint32_t image =
		CAPTURE_WRITE(writer, CAPTURE_IMAGE, .image = { CAPTURE_IMAGE_FILE, "/opt/app" });
	CAPTURE_WRITE(writer, CAPTURE_MAPPING,
		      .mapping = { 0, PID, image, 0x555555554000, MIB(16) });
	for (uint32_t thread = 0; thread < THREADS; thread++)
		CAPTURE_WRITE(writer, CAPTURE_TASK, .task = { PID, PID + thread, "app", "app" });
	for (uint64_t number = 0; number < FUNCTIONS; number++) {
		AUTO_FREE char *name = xasprintf("module%d_step%d", (int)number / 50, (int)number);
		AUTO_FREE char *file = xasprintf("/src/app/module%d.c", (int)number / 50);
		uint64_t start = KIB(4) + number * FUNCTION_SIZE;
		uint32_t line = 1 + number % 50 * 20;
		uint32_t function = CAPTURE_WRITE(
			writer, CAPTURE_FUNCTION,
			.function = { image, name, start, FUNCTION_SIZE, file, line });
		for (uint64_t i = 1; i <= FRAMES / FUNCTIONS; i++) {
			uint32_t frame = CAPTURE_WRITE(writer, CAPTURE_FRAME,
						       .frame = { image, start + 16 * i });
			CAPTURE_WRITE(writer, CAPTURE_PLACE,
				      .place = { frame, function, file, line + i });
		}
	}
}

static void sample(struct maker *maker, uint32_t stack)
{
	uint32_t thread = stack % THREADS;
	CAPTURE_WRITE(maker->writer, CAPTURE_SAMPLE,
		      .sample = { ++maker->samples * PERIOD_NS / THREADS, 1 + thread, thread, 1,
				  stack, PERIOD_NS });
}

// Each stack branches off from the one before it, mostly near the leaf.
static void define_stacks(struct maker *maker)
{
	uint32_t path[DEEPEST + 1] = { CAPTURE_ROOT_WHOLE };
	for (uint32_t count = 0, depth = 0; count < STACKS; count++) {
		while (random_below(maker, DEEPEST) < depth)
			depth--;
		struct capture_stack stack = { path[depth], 1 + random_below(maker, FRAMES) };
		path[++depth] = CAPTURE_WRITE(maker->writer, CAPTURE_STACK, .stack = stack);
		sample(maker, path[depth]);
	}
}

static uint32_t random_stack(struct maker *maker)
{
	double even = (double)random_below(maker, UINT32_MAX) / UINT32_MAX;
	uint64_t rank = (uint64_t)(even * even * even * STACKS);
	return CAPTURE_ROOT_LIMIT + rank * 7919 % STACKS;
}

int main(int argc, char **argv)
{
	uint64_t samples = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
	if (samples < STACKS || isatty(STDOUT_FILENO)) {
		fprintf(stderr, "usage: synthesize SAMPLES >FILE, with at least %d\n", STACKS);
		return 2;
	}
	AUTO(capture_writer_cleanup)
	struct capture_writer *writer = capture_writer_create(STDOUT_FILENO, "standard output");
	struct maker maker = { writer };
	define_program(writer);
	define_stacks(&maker);
	while (maker.samples < samples)
		sample(&maker, random_stack(&maker));
	CAPTURE_WRITE(writer, CAPTURE_END, .end = { samples * PERIOD_NS / THREADS });
	AUTO(error_cleanup) struct error *err = capture_writer_flush(writer);
	if (err)
		fprintf(stderr, "synthesize: %s\n", err->cause);
	return err ? 1 : 0;
}
