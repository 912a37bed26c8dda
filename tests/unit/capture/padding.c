// However well its records compress, a capture that sonde wrote is within its allowance.
#include <sys/mman.h>

#include "../unit.h"
#include "base/input_budget.h"
#include "capture/branches.h"
#include "capture/run_ids.h"
#include "capture/writer.h"

static void write_samples(int fd, size_t count, uint32_t repeats)
{
	AUTO(capture_writer_cleanup)
	struct capture_writer *writer = capture_writer_create(fd, "it");
	CAPTURE_WRITE(writer, CAPTURE_META, .meta = { 0 });
	struct capture_sample sample = {
		.task = CAPTURE_WRITE(writer, CAPTURE_TASK, .task = { 1, 1 }),
		.event = CAPTURE_WRITE(writer, CAPTURE_EVENT, .event = { 0 }),
		.stack = CAPTURE_ROOT_WHOLE,
		.repeats = repeats,
	};
	for (size_t i = 0; i < count; i++)
		CAPTURE_WRITE(writer, CAPTURE_SAMPLE, .sample = sample);
	CAPTURE_WRITE(writer, CAPTURE_END, .end = { 0 });
	assert_ok(capture_writer_flush(writer));
}

// Returns the size of the file.
static off_t round_trip(size_t count, uint32_t repeats)
{
	AUTO_CLOSE int fd = memfd_create("capture", MFD_CLOEXEC);
	write_samples(fd, count, repeats);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	AUTO(capture_cleanup) struct capture *capture = NULL;
	assert_ok(capture_open(path, &capture));
	capture->keeps_timeline = true;
	for (struct capture_record record; capture_next(capture, &record);)
		continue;
	assert_null(capture->damage);
	assert_int_equal(capture->totals.samples, count * (repeats + 1));
	return lseek(fd, 0, SEEK_END);
}

static void a_usual_capture_is_not_padded(void **state UNUSED)
{
	assert_in_range(round_trip(10000, 0), 1, 1000);
}

static void a_capture_like_a_bomb_is_padded_and_opens_whole(void **state UNUSED)
{
	assert_in_range(round_trip(200000, 4000), MIB(2), MIB(3));
}

#define RUNS 2000

// Each thread goes through the same runs `rounds` times. Returns the size of the file.
static uint64_t write_threads(uint32_t threads, size_t rounds)
{
	AUTO_CLOSE int fd = memfd_create("capture", MFD_CLOEXEC);
	AUTO(capture_writer_cleanup)
	struct capture_writer *writer = capture_writer_create(fd, "it");
	uint16_t ids[RUNS], *end = ids;
	for (size_t i = 0; i < RUNS; i++)
		end = run_id_put(end, CAPTURE_WRITE(writer, CAPTURE_RUN, .run = { 0 }));
	for (uint32_t tid = 1; tid <= threads; tid++) {
		struct capture_branches branches = {
			.task = CAPTURE_WRITE(writer, CAPTURE_TASK, .task = { 1, tid }),
			.runs = { (uint8_t *)ids, sizeof(ids) },
		};
		for (size_t i = 0; i < rounds; i++)
			CAPTURE_WRITE(writer, CAPTURE_BRANCHES, .branches = branches);
	}
	assert_ok(capture_writer_flush(writer));
	return capture_writer_size(writer);
}

static void threads_that_run_the_same_code_are_allowed_their_branches(void **state UNUSED)
{
	uint64_t needed = UINT64_C(5000) * RUNS * BRANCH_PAIR_BYTES;
	assert_in_range(input_budget_default(write_threads(5000, 1)), needed, 2 * needed);
}

static void loops_take_no_padding(void **state UNUSED)
{
	assert_in_range(write_threads(1, 5000), 1, KIB(160));
	assert_in_range(write_threads(500, 10), 1, KIB(160));
}

// It stands for a demangler, whose answers may be this long.
static char *grow(const char *name UNUSED)
{
	char *text = xcalloc(KIB(64), 1);
	return memset(text, 'x', KIB(64) - 1);
}

static void names_are_allowed_their_readable_form(void **state UNUSED)
{
	AUTO_CLOSE int fd = memfd_create("capture", MFD_CLOEXEC);
	AUTO(capture_writer_cleanup)
	struct capture_writer *writer = capture_writer_create(fd, "it");
	capture_writer_demangle_with(grow);
	for (int i = 0; i < 5000; i++) {
		AUTO_FREE char *name = xasprintf("_Z%0200d", i);
		CAPTURE_WRITE(writer, CAPTURE_FUNCTION, .function = { .name = name });
	}
	assert_ok(capture_writer_flush(writer));
	assert_true(input_budget_default(capture_writer_size(writer)) >= 5000 * KIB(64));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_usual_capture_is_not_padded),
		cmocka_unit_test(a_capture_like_a_bomb_is_padded_and_opens_whole),
		cmocka_unit_test(threads_that_run_the_same_code_are_allowed_their_branches),
		cmocka_unit_test(loops_take_no_padding),
		cmocka_unit_test(names_are_allowed_their_readable_form),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
