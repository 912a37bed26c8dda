#include "session/session.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define STAMP "%Y%m%dT%H%M%S"

struct error *session_check_name(const char *name)
{
	bool is_plain = *name && *name != '.' && strlen(name) <= NAME_MAX;
	for (const char *c = name; *c; c++)
		is_plain &= isalnum((uint8_t)*c) || strchr("-_:,.", *c);
	if (is_plain)
		return NULL;
	return error_create(EINVAL, "use letters, digits and -_:,. and do not start with a dot",
			    "'%s' cannot be the name of a session", name);
}

char *slice_name(uint64_t realtime_ns)
{
	char stamp[32];
	struct tm utc;
	gmtime_r(&(time_t){ (time_t)(realtime_ns / NS_PER_S) }, &utc);
	strftime(stamp, sizeof(stamp), STAMP, &utc);
	return xasprintf("%s.%06" PRIu64 "Z" SESSION_SLICE_SUFFIX, stamp,
			 realtime_ns % NS_PER_S / NS_PER_US);
}

// 0 for a capture that the user has put there under another name.
static uint64_t start_in_name(const char *name)
{
	struct tm utc = { 0 };
	const char *rest = strptime(name, STAMP ".", &utc);
	return rest ? timegm(&utc) * NS_PER_S + strtoull(rest, NULL, 10) * NS_PER_US : 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

// What is not hidden in a folder, sorted.
static struct error *list_folder(const char *path, struct session_names *names)
{
	DIR *folder = opendir(path);
	if (!folder)
		return error_create(errno, errno == EACCES ? "run this as its owner or root" : NULL,
				    "cannot read %s: %m", path);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] != '.')
			vector_push(names, xstrdup(entry->d_name));
	}
	closedir(folder);
	vector_sort(names, compare_names);
	return NULL;
}

struct error *session_slices(const char *dir, const char *name, struct slices *slices)
{
	TRY(session_check_name(name));
	AUTO_FREE char *folder = xasprintf("%s/" SESSION_SAMPLES "/%s", dir, name);
	return session_slices_in(folder, slices);
}

struct error *session_slices_in(const char *folder, struct slices *slices)
{
	AUTO(session_names_free) struct session_names files = { 0 };
	TRY(list_folder(folder, &files));
	vector_for_each(file, &files) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, *file);
		struct stat st;
		if (ends_with(path, SESSION_SLICE_SUFFIX) && stat(path, &st) == 0 &&
		    S_ISREG(st.st_mode))
			vector_push(slices,
				    (struct slice){ TAKE(path), st.st_size, start_in_name(*file),
						    timespec_ns(st.st_mtim) });
	}
	return NULL;
}

void slices_free(struct slices *slices)
{
	vector_for_each(slice, slices)
		free(slice->path);
	vector_free(slices);
}

struct error *session_list(const char *dir, struct session_names *ret)
{
	AUTO_FREE char *samples = xasprintf("%s/" SESSION_SAMPLES, dir);
	AUTO(session_names_free) struct session_names all = { 0 };
	AUTO(error_cleanup) struct error *err = list_folder(samples, &all);
	if (err && err->code != ENOENT)
		return TAKE(err);
	*ret = (struct session_names){ 0 };
	vector_for_each(name, &all) {
		AUTO_FREE char *path = xasprintf("%s/%s", samples, *name);
		AUTO(error_cleanup) struct error *odd = session_check_name(*name);
		struct stat st;
		if (!odd && stat(path, &st) == 0 && S_ISDIR(st.st_mode))
			vector_push(ret, TAKE(*name));
	}
	return NULL;
}

void session_names_free(struct session_names *names)
{
	vector_for_each(name, names)
		free(*name);
	vector_free(names);
}

pid_t session_recorder(const char *dir)
{
	AUTO_FREE char *path = xasprintf("%s/" SESSION_LOCK, dir);
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, O_NOFOLLOW);
	if (fd < 0 || !file_is_locked(fd))
		return 0;
	long pid = file_read_number(path, 0);
	return pid > 0 ? (pid_t)pid : -1;
}
