// A new capture replaces an old one only once it is committed.
#include "capture/output.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "../unit.h"
#include "base/file.h"

static char folder[] = "/tmp/sonde-test-XXXXXX";

static int enter_folder(void **state UNUSED)
{
	return mkdtemp(folder) ? chdir(folder) : -1;
}

// This fails if a test left a temporary file behind.
static int remove_folder(void **state UNUSED)
{
	unlink("a.data");
	unlink("a.data.old");
	return rmdir(folder);
}

static void write_capture(const char *text, bool commit)
{
	AUTO(capture_output_deinit) struct capture_output output;
	assert_ok(capture_output_init(&output, "a.data"));
	assert_int_equal(file_write_all(output.fd, text, strlen(text)), 0);
	if (commit)
		assert_ok(capture_output_commit(&output));
}

static void assert_holds(const char *path, const char *text)
{
	AUTO_BUFFER struct buffer contents = { 0 };
	assert_int_equal(file_read(&contents, "%s", path), 0);
	assert_string_equal(buffer_text(&contents), text);
}

TEST(only_a_commit_moves_the_old_capture_aside)
{
	write_capture("first", true);
	write_capture("abandoned", false);
	assert_holds("a.data", "first");
	assert_int_equal(access("a.data.old", F_OK), -1);

	write_capture("second", true);
	assert_holds("a.data", "second");
	assert_holds("a.data.old", "first");
	struct stat st;
	assert_int_equal(stat("a.data", &st), 0);
	assert_int_equal(st.st_mode & 0077, 0);
	glob_t found;
	assert_int_equal(glob(".sonde-*", 0, NULL, &found), GLOB_NOMATCH);
}

TEST(a_device_is_written_in_place)
{
	AUTO(capture_output_deinit) struct capture_output output;
	assert_ok(capture_output_init(&output, "/dev/null"));
	assert_null(output.path);
	assert_string_equal(output.temp.name, "");
}

TEST(a_path_that_cannot_be_written_is_refused_with_a_remedy)
{
	static const struct {
		const char *path;
		int code;
	} cases[] = {
		{ "", EINVAL }, { ".", EISDIR }, { "absent/a", ENOENT }, { "/dev/null/a", ENOTDIR }
	};
	array_for_each(bad, cases) {
		AUTO(capture_output_deinit) struct capture_output output;
		AUTO(error_cleanup) struct error *err = capture_output_init(&output, bad->path);
		assert_int_equal(err && err->remedy ? err->code : 0, bad->code);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_commit_moves_the_old_capture_aside),
		cmocka_unit_test(a_device_is_written_in_place),
		cmocka_unit_test(a_path_that_cannot_be_written_is_refused_with_a_remedy),
	};
	return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
