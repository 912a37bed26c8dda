#include "image/package.h"

#include <dirent.h>
#include <fnmatch.h>

#include "base/file.h"

#define LIST_SUFFIX ".list"

// The path as dpkg may have listed it: /lib and /usr/lib are one folder now, and it knows either.
static const char *without_usr(const char *path)
{
	return starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

// Most programs that people profile are their own, and this spares them the search.
static bool could_be_packaged(const char *path)
{
	static const char *const folders[] = { "/bin/", "/sbin/", "/lib", "/games/", "/opt/" };
	array_for_each(folder, folders) {
		if (starts_with(without_usr(path), *folder))
			return true;
	}
	return false;
}

static bool list_holds(int folder_fd, const char *list, const char *path, struct buffer *text)
{
	AUTO_CLOSE int fd = file_open_regular(folder_fd, list, 0);
	text->size = 0;
	buffer_putc(text, '\n');
	if (fd < 0 || file_read_fd(fd, text) < 0)
		return false;
	AUTO_FREE char *tail = xasprintf("%s\n", without_usr(path));
	for (const char *at = buffer_text(text); (at = strstr(at + 1, tail));) {
		const char *line = (char *)memrchr(text->data, '\n', at - text->data) + 1;
		if (without_usr(line) == at)
			return true;
	}
	return false;
}

// Whether the package is named like the file, as libsqlite3-0 is like libsqlite3.so.0.
static bool is_likely(const char *list, const char *path)
{
	const char *file = base_name(path);
	if (strncmp(list, file, strcspn(file, ".-")) == 0)
		return true;
	// /usr/lib/gcc/x86_64-linux-gnu/12/cc1plus, /usr/lib/postgresql/15/bin/postgres
	AUTO_FREE char *folder = xasprintf("/%.*s/", (int)strcspn(list, "-:."), list);
	return strstr(path, folder) ||
	       (strstr(path, "/gcc/") && (starts_with(list, "g++") || starts_with(list, "cpp")));
}

static char *find_owner(DIR *folder, const char *path, bool likely_ones)
{
	AUTO_BUFFER struct buffer text = { 0 };
	rewinddir(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *list = entry->d_name;
		if (ends_with(list, LIST_SUFFIX) && is_likely(list, path) == likely_ones &&
		    list_holds(dirfd(folder), list, path, &text))
			return xstrndup(
				list, MIN(strcspn(list, ":"), strlen(list) - strlen(LIST_SUFFIX)));
	}
	return NULL;
}

static char *debug_package_of(const char *owner)
{
	if (string_equal(owner, "libc6") || string_equal(owner, "libc-bin"))
		return xasprintf(owner[4] == '6' ? "%s-dbg" : "%s-dbgsym", owner);
	// One package has the symbols of the interpreter, its library and its modules.
	const char *python = starts_with(owner, "lib") ? owner + strlen("lib") : owner;
	if (fnmatch("python3.[0-9]*", python, 0) == 0)
		return xasprintf("%.*s-dbg", (int)strcspn(python, "-"), python);
	return xasprintf("%s-dbgsym", owner);
}

char *package_for_debugging(const char *lists, const char *path)
{
	DIR *folder = could_be_packaged(path) ? opendir(lists) : NULL;
	if (!folder)
		return NULL;
	AUTO_FREE char *owner = find_owner(folder, path, true) ?: find_owner(folder, path, false);
	closedir(folder);
	return owner ? debug_package_of(owner) : NULL;
}
