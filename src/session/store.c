#include "session/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"

#define LARGEST_LOG MIB(1)
#define ELSEWHERE "choose another with --session-dir"

static struct error *cannot(const char *action, const char *path)
{
	bool is_denied = errno == EACCES || errno == EPERM || errno == EROFS;
	return error_create(errno, is_denied ? "run this as root, or " ELSEWHERE : NULL,
			    "cannot %s %s: %m", action, path);
}

static struct error *check_trust(const char *path)
{
	struct stat st;
	if (lstat(path, &st) < 0)
		return cannot("use", path);
	if (!S_ISDIR(st.st_mode))
		return error_create(ENOTDIR, "remove it, or " ELSEWHERE, "%s is %s", path,
				    S_ISLNK(st.st_mode) ? "a link" : "not a directory");
	if (st.st_uid != geteuid())
		return error_create(EPERM, "run this as that user, or " ELSEWHERE,
				    "%s belongs to user %u", path, st.st_uid);
	bool is_shared = st.st_mode & S_IWOTH || (st.st_mode & S_IWGRP && st.st_gid != getegid());
	if (is_shared)
		return error_create(EPERM, "`chmod go-w` it, or " ELSEWHERE,
				    "other users can write to %s", path);
	return NULL;
}

static struct error *make_private(const char *path)
{
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return cannot("create", path);
	return check_trust(path);
}

// A link is followed only if we or root made it.
static struct error *make_root(const char *dir, char **ret)
{
	AUTO_FREE char *path = xstrdup(dir);
	for (char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		char kept = *end;
		struct stat st;
		*end = '\0';
		if (lstat(path, &st) < 0) {
			if (mkdir(path, 0700) < 0 && errno != EEXIST)
				return cannot("create", path);
		} else if (S_ISLNK(st.st_mode) && st.st_uid && st.st_uid != geteuid()) {
			return error_create(ELOOP, ELSEWHERE, "%s is a link that user %u made", path,
					    st.st_uid);
		}
		*end = kept;
	}
	*ret = realpath(dir, NULL);
	return *ret ? check_trust(*ret) : cannot("use", dir);
}

static struct error *take_lock(struct store *store)
{
	AUTO_FREE char *path = xasprintf("%s/" SESSION_LOCK, store->dir);
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return cannot("create", path);
	if (!file_lock(fd))
		return error_create(EBUSY, "stop it first, or " ELSEWHERE,
				    "process %d is already recording into %s",
				    session_recorder(store->dir), store->dir);
	// Overwriting needs no new block, and so works on a full disk.
	char pid[16];
	int size = snprintf(pid, sizeof(pid), "%d\n", getpid());
	if (file_write_all(fd, pid, size) == 0 && ftruncate(fd, size) < 0)
		return cannot("write", path);
	store->lock_fd = take_fd(&fd);
	return NULL;
}

struct error *store_init(struct store *store, const char *dir)
{
	*store = (struct store)STORE_INIT;
	TRY(make_root(dir, &store->dir));
	AUTO_FREE char *samples = xasprintf("%s/" SESSION_SAMPLES, store->dir);
	TRY(make_private(samples));
	return take_lock(store);
}

void store_deinit(struct store *store)
{
	// Removing the file would let two processes lock two files of one name.
	if (store->lock_fd >= 0 && ftruncate(store->lock_fd, 0) == 0)
		close(take_fd(&store->lock_fd));
	fd_cleanup(&store->lock_fd);
	free(store->dir);
	*store = (struct store)STORE_INIT;
}

char *store_path(const struct store *store, const char *name)
{
	return xasprintf("%s/" SESSION_SAMPLES "/%s", store->dir, name);
}

struct error *store_next_slice(const struct store *store, char **ret)
{
	AUTO_FREE char *current = store_path(store, SESSION_CURRENT);
	TRY(make_private(current));
	AUTO_FREE char *name = slice_name(clock_ns(CLOCK_REALTIME));
	*ret = xasprintf("%s/%s", current, name);
	return NULL;
}

struct error *store_save(const struct store *store, const char *name)
{
	TRY(session_check_name(name));
	AUTO_FREE char *from = store_path(store, SESSION_CURRENT);
	AUTO_FREE char *to = store_path(store, name);
	AUTO(slices_free) struct slices slices = { 0 };
	struct stat st;
	if (lstat(to, &st) == 0 || string_equal(name, SESSION_CURRENT))
		return error_create(EEXIST, "choose another name", "session %s already exists", to);
	error_destroy(session_slices(store->dir, SESSION_CURRENT, &slices));
	if (!slices.count)
		return error_create(ENOENT, NULL, "%s doesn't exist: nothing to save", from);
	return rename(from, to) < 0 ? cannot("create", to) : NULL;
}

struct error *store_remove(const struct store *store, const char *name)
{
	TRY(session_check_name(name));
	AUTO_FREE char *path = store_path(store, name);
	AUTO(error_cleanup) struct error *distrust = check_trust(path);
	if (distrust)
		return distrust->code == ENOENT ? NULL : TAKE(distrust);
	DIR *folder = opendir(path);
	if (!folder)
		return cannot("read", path);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (ends_with(entry->d_name, SESSION_SLICE_SUFFIX) ||
		    starts_with(entry->d_name, ".sonde-"))
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
	closedir(folder);
	if (rmdir(path) == 0)
		return NULL;
	return error_create(errno, errno == ENOTEMPTY ? "move away what is not sonde's" : NULL,
			    "cannot remove %s: %m", path);
}

size_t store_trim(const struct store *store, uint64_t size)
{
	AUTO(slices_free) struct slices slices = { 0 };
	error_destroy(session_slices(store->dir, SESSION_CURRENT, &slices));
	uint64_t taken = 0;
	vector_for_each(slice, &slices)
		taken += slice->size;
	size_t gone = 0;
	while (taken > size && gone + 1 < slices.count && unlink(slices.items[gone].path) == 0)
		taken -= slices.items[gone++].size;
	return gone;
}

void store_log(const struct store *store, const char *log, const char *format, ...)
{
	AUTO_FREE char *path = store_path(store, log);
	AUTO_FREE char *old = xasprintf("%s.old", path);
	struct stat st;
	if (lstat(path, &st) == 0 && (uint64_t)st.st_size >= LARGEST_LOG)
		rename(path, old);
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	AUTO_BUFFER struct buffer line = { 0 };
	escape_text(&line, text);
	buffer_putc(&line, '\n');
	AUTO_CLOSE int fd = open(
		path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	file_write_all(fd, line.data, line.size);
}
