// The files that name generated code. Each is read as it grows, and again once it has shrunk.
#include "fuzz.h"
#include "record/names/jit_evidence.h"

#define SMALL_LOG KIB(2) // so that it is trimmed

static uint64_t ticks;

static uint64_t read_clock(clockid_t clock UNUSED)
{
	return ++ticks;
}

static void read_dump_clock(void *context UNUSED, bool uses_counter UNUSED,
			    struct jitdump_clock *ret)
{
	*ret = (struct jitdump_clock){ .now_ns = ticks, .counter = ticks, .ns_per_count = 0.5 };
}

// The code changes now and then.
static size_t read_code(void *context UNUSED, uint64_t address UNUSED, void *out, size_t size)
{
	memset(out, (int)(ticks / 16), size);
	return size;
}

static void look_up(struct jit_evidence *evidence)
{
	static const uint64_t addresses[] = {
		0, 0x1000, 0x1010, 0x2000, UINT64_MAX - 1, UINT64_MAX
	};
	jit_evidence_refresh(evidence);
	array_for_each(address, addresses) {
		jit_evidence_add_sample(evidence, *address, ++ticks);
		for (uint64_t time_ns = ticks; time_ns; time_ns = time_ns * 2 / 3) {
			struct location found;
			if (!jit_evidence_locate(
				    evidence, &(struct jit_samples){ *address, time_ns, time_ns },
				    &found))
				continue;
			assert(*address - found.start < found.size && *found.levels[0].name);
			assert(!found.levels[0].line || *found.levels[0].file);
		}
	}
}

static void read_file(struct reader input, bool is_dump)
{
	size_t half = input.left / 2;
	int fd = fuzz_file(input.pos, half);
	struct jit_evidence evidence = { .watch = { read_code, NULL, read_clock } };
	ticks = 50;
	if (is_dump)
		evidence.dump = jitdump_create(fd, 0, read_dump_clock, NULL);
	else
		evidence.map = perf_map_create(fd, 0, read_clock);
	(is_dump ? &evidence.dump->log : &evidence.map->log)->max_bytes = SMALL_LOG;
	look_up(&evidence);
	if (pwrite(fd, input.pos + half, input.left - half, (off_t)half) < 0)
		abort();
	look_up(&evidence);
	if (ftruncate(fd, (off_t)half) < 0)
		abort();
	evidence.has_ended = true;
	look_up(&evidence);
	jit_evidence_deinit(&evidence);
}

void fuzz_jitdump(struct reader input)
{
	read_file(input, true);
}

void fuzz_perf_map(struct reader input)
{
	read_file(input, false);
}
