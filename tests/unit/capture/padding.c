// However well its records compress, a capture that sonde wrote is within its allowance.
#include <sys/mman.h>

#include "../unit.h"
#include "capture/reader.h"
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_usual_capture_is_not_padded),
		cmocka_unit_test(a_capture_like_a_bomb_is_padded_and_opens_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
