// Whole reads and writes, on real files.
#include <fcntl.h>
#include <sys/mman.h>

#include "../unit.h"
#include "base/file.h"

static int file_holding(const void *bytes, size_t size)
{
	int fd = memfd_create("test", MFD_CLOEXEC);
	assert_true(fd >= 0);
	assert_int_equal(file_write_all(fd, bytes, size), 0);
	return fd;
}

TEST(a_file_of_any_size_is_appended_whole)
{
	static uint8_t bytes[KIB(70)];
	uint64_t seed = 1;
	array_for_each(byte, bytes)
		*byte = random_next(&seed);
	const size_t sizes[] = { 0, 1, 4095, 4096, 4097, 4098, sizeof(bytes) };
	array_for_each(size, sizes) {
		AUTO_CLOSE int fd = file_holding(bytes, *size);
		AUTO_BUFFER struct buffer b = { 0 };
		buffer_putc(&b, '>');
		assert_int_equal(file_read(&b, "/proc/self/fd/%d", fd), 0);
		assert_int_equal(b.size, 1 + *size);
		assert_memory_equal(buffer_text(&b) + 1, bytes, *size);
	}
}

static long number_in(const char *text)
{
	AUTO_CLOSE int fd = file_holding(text, strlen(text));
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	return file_read_number(path, 77);
}

TEST(a_missing_number_gives_the_fallback)
{
	assert_int_equal(number_in("-1\n"), -1);
	assert_int_equal(number_in("0"), 0);
	assert_int_equal(number_in(""), 77);
	assert_int_equal(number_in("max\n"), 77);
	assert_int_equal(file_read_number("/proc/self/absent", 77), 77);
}

TEST(failures_come_back_as_errno)
{
	AUTO_BUFFER struct buffer b = { 0 };
	assert_int_equal(file_read(&b, "/proc/self/absent"), -ENOENT);
	assert_int_equal(file_read(&b, "/"), -EISDIR);
	AUTO_CLOSE int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
	assert_int_equal(file_write_all(full, "x", 1), -ENOSPC);
}

TEST(only_a_regular_file_is_opened)
{
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	close(ends[1]); // so that a plain open would wait for a writer
	AUTO_FREE char *fifo = xasprintf("/proc/self/fd/%d", ends[0]);
	assert_int_equal(file_open_regular(AT_FDCWD, fifo, 0), -EINVAL);
	close(ends[0]);
	assert_int_equal(file_open_regular(AT_FDCWD, "/dev/null", 0), -EINVAL);
	assert_int_equal(file_open_regular(AT_FDCWD, "/", 0), -EINVAL);
	assert_int_equal(file_open_regular(AT_FDCWD, "/proc/self/absent", 0), -ENOENT);
	assert_int_equal(file_open_regular(AT_FDCWD, "/proc/self/exe", O_NOFOLLOW), -EINVAL);
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, "/proc/self/exe", 0);
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_of_any_size_is_appended_whole),
		cmocka_unit_test(a_missing_number_gives_the_fallback),
		cmocka_unit_test(failures_come_back_as_errno),
		cmocka_unit_test(only_a_regular_file_is_opened),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
