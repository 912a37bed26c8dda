// The debug package that a report's hint names, from a made-up folder of dpkg's lists.
#include "image/package.h"

#include <fcntl.h>

#include "../unit.h"
#include "base/file.h"

static const struct {
	const char *name, *text;
} lists[] = {
	{ "libc6:amd64.list", "/.\n/lib/x86_64-linux-gnu/libc.so.6\n" },
	{ "libsqlite3-0:amd64.list", "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0.8.6\n" },
	{ "python3.11-minimal.list", "/usr/bin/python3.11\n" },
	{ "coreutils.list", "/bin/cat\n/usr/bin/sort\n" },
	{ "sort-of.list", "/usr/share/sort-of/bin/sort\n/usr/bin/sorted\n" },
	{ "stray.md5sums", "/usr/bin/stray\n" },
};

TEST(a_file_leads_to_the_debug_package_of_its_owner)
{
	static const char *const cases[][2] = {
		{ "/usr/lib/x86_64-linux-gnu/libc.so.6", "libc6-dbg" },
		{ "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0.8.6", "libsqlite3-0-dbgsym" },
		{ "/usr/bin/python3.11", "python3.11-dbg" },
		{ "/usr/bin/cat", "coreutils-dbgsym" },
		{ "/bin/sort", "coreutils-dbgsym" },
		{ "/usr/bin/sor", "(none)" },
		{ "/usr/bin/stray", "(none)" },
		{ "/home/user/bin/cat", "(none)" },
	};
	char folder[] = "/tmp/sonde-test-XXXXXX";
	assert_non_null(mkdtemp(folder));
	AUTO_CLOSE int folder_fd = open(folder, O_RDONLY | O_CLOEXEC);
	array_for_each(list, lists) {
		AUTO_CLOSE int fd =
			openat(folder_fd, list->name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
		assert_int_equal(file_write_all(fd, list->text, strlen(list->text)), 0);
	}
	array_for_each(c, cases) {
		AUTO_FREE char *package = package_for_debugging(folder, (*c)[0]);
		assert_string_equal(package ?: "(none)", (*c)[1]);
	}
	array_for_each(list, lists)
		unlinkat(folder_fd, list->name, 0);
	assert_int_equal(rmdir(folder), 0);
	assert_null(package_for_debugging(folder, "/usr/bin/cat"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_leads_to_the_debug_package_of_its_owner),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
