// Naming generated code by time. A simulated compiler keeps replacing code and writes real files,
// and a simulated recorder handles its samples late.
#include "record/names/jit_evidence.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../image/jitdump_writer.h"
#include "../unit.h"
#include "base/file.h"

#define BASE 0x10000
#define SLOTS 4
#define SLOT_SIZE 160 // so that slots share blocks
#define STEP_NS (250 * NS_PER_US)
#define STEPS 4000
#define SEEDS 12
#define FILE_TICK_NS (4 * NS_PER_MS)
#define REALTIME_AT_0 (1000 * NS_PER_S + 1)

enum flushing {
	AT_ONCE,
	WHEN_FULL, // as stdio does, which cuts lines and records
	NOW_AND_THEN,
	AT_EXIT,
};

struct scenario {
	bool is_dump;
	enum flushing flushing;
	unsigned life_steps; // of the code in a slot, on average
	bool has_twins; // new code may have the bytes of the old
	bool starts_unnamed;
	bool is_killed; // so the last of the buffer is lost
};

struct sample {
	uint64_t address, time_ns;
	uint32_t code; // its name is this number; 0 if it has none
	size_t frame;
};

struct frame {
	struct jit_key key;
	struct jit_samples samples;
};

static struct world {
	struct scenario scenario;
	uint64_t seed, now_ns;
	uint8_t memory[SLOTS * CODE_BLOCK_SIZE];
	uint32_t codes[SLOTS], last_code;
	int fd;
	struct buffer unwritten;

	struct jit_evidence evidence;
	VECTOR(struct sample) samples;
	size_t handled;
	VECTOR(struct frame) frames;
	size_t latest_frames[SLOTS]; // plus 1
} world;

static uint64_t read_clock(clockid_t clock)
{
	return ++world.now_ns + (clock == CLOCK_REALTIME ? REALTIME_AT_0 : 0);
}

static void read_dump_clock(void *context UNUSED, bool uses_counter UNUSED,
			    struct jitdump_clock *ret)
{
	*ret = (struct jitdump_clock){ read_clock(CLOCK_MONOTONIC), read_clock(CLOCK_REALTIME) };
}

static size_t read_memory(void *context UNUSED, uint64_t address, void *out, size_t size)
{
	if (world.evidence.has_ended)
		return 0;
	memcpy(out, world.memory + address - BASE, size);
	return size;
}

static bool one_in(uint64_t count)
{
	return !random_below(&world.seed, count);
}

static void flush(size_t size)
{
	if (!size)
		return;
	assert_int_equal(file_write_all(world.fd, world.unwritten.data, size), 0);
	memmove(world.unwritten.data, world.unwritten.data + size, world.unwritten.size -= size);
	struct timespec time =
		timespec_of(REALTIME_AT_0 + world.now_ns / FILE_TICK_NS * FILE_TICK_NS);
	assert_int_equal(futimens(world.fd, (struct timespec[]){ time, time }), 0);
}

static void compile(size_t slot, bool is_named)
{
	uint8_t *code = world.memory + slot * SLOT_SIZE;
	bool is_twin = world.scenario.has_twins && world.codes[slot] && one_in(3);
	for (size_t i = 0; i < SLOT_SIZE && !is_twin; i++)
		code[i] = random_next(&world.seed);
	world.codes[slot] = is_named ? ++world.last_code : 0;
	if (!is_named)
		return;
	char name[16];
	snprintf(name, sizeof(name), "%u", world.codes[slot]);
	uint64_t start = BASE + slot * SLOT_SIZE;
	if (world.scenario.is_dump)
		put_load(&world.unwritten, ++world.now_ns, start, name,
			 (struct span){ code, SLOT_SIZE });
	else
		buffer_printf(&world.unwritten, "%lx %x %s\n", start, SLOT_SIZE, name);
	size_t capacity = world.scenario.is_dump ? 1000 : 50;
	if (world.scenario.flushing == AT_ONCE)
		flush(world.unwritten.size);
	else if (world.scenario.flushing == WHEN_FULL)
		flush(world.unwritten.size / capacity * capacity);
}

static void handle_samples(void)
{
	jit_evidence_refresh(&world.evidence);
	for (; world.handled < world.samples.count; world.handled++) {
		struct sample *sample = &world.samples.items[world.handled];
		struct jit_key key =
			jit_evidence_add_sample(&world.evidence, sample->address, sample->time_ns);
		size_t *latest = &world.latest_frames[(sample->address - BASE) / SLOT_SIZE];
		if (!*latest || (world.scenario.is_dump && key.flags & JIT_KEY_EARLY) ||
		    memcmp(&world.frames.items[*latest - 1].key, &key, sizeof(key)) != 0) {
			vector_push(&world.frames,
				    (struct frame){ key, { sample->address, sample->time_ns } });
			*latest = world.frames.count;
		}
		sample->frame = *latest - 1;
		world.frames.items[sample->frame].samples.last_ns = sample->time_ns;
	}
}

static void start(struct scenario scenario, uint64_t seed)
{
	world = (struct world){ scenario, seed, NS_PER_S, .fd = memfd_create("names", 0) };
	world.evidence.watch = (struct code_watch){ read_memory, NULL, read_clock };
	if (scenario.is_dump) {
		put_header(&world.unwritten, 0);
		world.evidence.dump = jitdump_create(world.fd, 0, read_dump_clock, NULL);
	} else {
		world.evidence.map = perf_map_create(world.fd, world.now_ns, read_clock);
	}
	for (size_t slot = 0; slot < SLOTS; slot++)
		compile(slot, !scenario.starts_unnamed);
}

static void run_step(unsigned step)
{
	world.now_ns += STEP_NS;
	size_t slot = random_below(&world.seed, SLOTS);
	// Unnamed code runs for long enough to be sampled before the file's clock ticks.
	if (one_in(world.scenario.life_steps / SLOTS) && (world.codes[slot] || step > 200))
		compile(slot, true);
	else
		vector_push(&world.samples, (struct sample){ BASE + slot * SLOT_SIZE + 20,
							     ++world.now_ns, world.codes[slot] });
	if (world.scenario.flushing == NOW_AND_THEN && one_in(400))
		flush(world.unwritten.size);
	if (one_in(16))
		handle_samples();
}

// Fails if any sample gets a wrong name. Returns the percentage of those with a name that got it.
static unsigned simulate(struct scenario scenario, uint64_t seed)
{
	start(scenario, seed);
	for (unsigned step = 0; step < STEPS; step++)
		run_step(step);
	if (!scenario.is_killed)
		flush(world.unwritten.size);
	else
		handle_samples();
	world.evidence.has_ended = true;
	handle_samples();

	size_t nameable = 0, named = 0;
	vector_for_each(sample, &world.samples) {
		struct location found;
		nameable += sample->code != 0;
		if (!jit_evidence_locate(&world.evidence,
					 &world.frames.items[sample->frame].samples, &found))
			continue;
		named++;
		if (strtoul(found.levels[0].name, NULL, 10) != sample->code)
			fail_msg("seed %lu, flushing %d, life %u: code %u is named %s at %lu", seed,
				 scenario.flushing, scenario.life_steps, sample->code,
				 found.levels[0].name, sample->time_ns);
	}
	jit_evidence_deinit(&world.evidence);
	buffer_free(&world.unwritten);
	vector_free(&world.samples);
	vector_free(&world.frames);
	return named * 100 / MAX(nameable, 1);
}

// Checks code that lives for 4, 32 and 256 ms, each with many seeds, half of which start with
// unnamed code. `least` has the percentage that must be named for each.
static void check(struct scenario scenario, const unsigned least[3])
{
	scenario.life_steps = 16;
	for (int i = 0; i < 3; i++, scenario.life_steps *= 8) {
		unsigned sum = 0;
		for (unsigned seed = 1; seed <= SEEDS; seed++) {
			scenario.starts_unnamed = seed % 2;
			sum += simulate(scenario, seed);
		}
		assert_in_range(sum / SEEDS, least[i], 100);
	}
}

#define CHECK(scenario, ...) check(scenario, (unsigned[]){ __VA_ARGS__ })
#define DUMP(...) ((struct scenario){ true, __VA_ARGS__ })
#define MAP(...) ((struct scenario){ false, __VA_ARGS__ })

TEST(a_jitdump_file_names_code_however_late_it_is_written)
{
	for (enum flushing flushing = AT_ONCE; flushing <= AT_EXIT; flushing++)
		CHECK(DUMP(flushing), 99, 99, 99);
}

TEST(a_jitdump_file_never_confuses_code_with_the_same_bytes)
{
	CHECK(DUMP(AT_ONCE, .has_twins = true), 100, 100, 100);
	for (enum flushing flushing = WHEN_FULL; flushing <= AT_EXIT; flushing++)
		CHECK(DUMP(flushing, .has_twins = true), 90, 70, 60);
}

TEST(a_perf_map_that_is_written_at_once_names_all_but_the_moments_of_change)
{
	CHECK(MAP(AT_ONCE), 2, 65, 90);
	CHECK(MAP(AT_ONCE, .has_twins = true), 2, 65, 90);
}

TEST(a_late_perf_map_names_only_code_that_is_seen_to_stay)
{
	CHECK(MAP(WHEN_FULL), 0, 20, 40);
	CHECK(MAP(NOW_AND_THEN), 0, 10, 60);
	CHECK(MAP(AT_EXIT), 0, 0, 0);
}

TEST(code_whose_name_was_lost_with_a_killed_writer_gets_no_older_name)
{
	for (enum flushing flushing = WHEN_FULL; flushing <= NOW_AND_THEN; flushing++) {
		CHECK(DUMP(flushing, .is_killed = true), 80, 80, 80);
		CHECK(MAP(flushing, .is_killed = true), 0, 10, 40);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_jitdump_file_names_code_however_late_it_is_written),
		cmocka_unit_test(a_jitdump_file_never_confuses_code_with_the_same_bytes),
		cmocka_unit_test(
			a_perf_map_that_is_written_at_once_names_all_but_the_moments_of_change),
		cmocka_unit_test(a_late_perf_map_names_only_code_that_is_seen_to_stay),
		cmocka_unit_test(code_whose_name_was_lost_with_a_killed_writer_gets_no_older_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
