#include "session/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/path.h"

#define LARGEST_LOG MIB(1)
#define LOG_RESERVE KIB(8)
#define ELSEWHERE "choose another with --session-dir"

static const char *remedy_for(int code)
{
	bool is_denied = code == EACCES || code == EPERM || code == EROFS;
	return is_denied ? "run this as root, or " ELSEWHERE : NULL;
}

static struct error *cannot(const char *action, const char *path)
{
	return error_create(errno, remedy_for(errno), "cannot %s %s: %m", action, path);
}

// The permissions for something new in `samples`.
static mode_t mode_for(const struct store *store, bool is_folder)
{
	struct stat st = { 0 };
	fstat(store->samples_fd, &st);
	return is_folder ? 0700 | (st.st_mode & (S_ISGID | 055)) : 0600 | (st.st_mode & 044);
}

// Opens the folder that `path` ends in, which only we may be able to change.
static struct error *open_own(int parent_fd, const char *path, int *ret)
{
	struct stat st;
	AUTO_CLOSE int fd =
		openat(parent_fd, base_name(path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 && (errno == ENOTDIR || errno == ELOOP))
		return error_create(ENOTDIR, "remove it, or " ELSEWHERE,
				    "%s is a link or a file, not a directory", path);
	if (fd < 0 || fstat(fd, &st) < 0)
		return cannot("use", path);
	if (st.st_uid != geteuid())
		return error_create(EPERM, "run this as that user, or " ELSEWHERE,
				    "%s belongs to user %u", path, st.st_uid);
	if (st.st_mode & S_IWOTH || (st.st_mode & S_IWGRP && st.st_gid != getegid()))
		return error_create(EPERM, "`chmod go-w` it, or " ELSEWHERE,
				    "other users can write to %s", path);
	*ret = take_fd(&fd);
	return NULL;
}

static struct error *make_own(int parent_fd, const char *path, mode_t mode, int *ret)
{
	bool is_new = mkdirat(parent_fd, base_name(path), 0700) == 0;
	if (!is_new && errno != EEXIST)
		return cannot("create", path);
	TRY(open_own(parent_fd, path, ret));
	if (is_new)
		fchmod(*ret, mode);
	return NULL;
}

static struct error *take_lock(struct store *store, int dir_fd)
{
	AUTO_FREE char *path = xasprintf("%s/" SESSION_LOCK, store->dir);
	AUTO_CLOSE int fd =
		openat(dir_fd, SESSION_LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return cannot("create", path);
	if (!S_ISREG(st.st_mode) || st.st_uid != geteuid() || st.st_nlink != 1)
		return error_create(EPERM, "remove it, or " ELSEWHERE, "%s is not a file of ours",
				    path);
	if (!file_lock(fd))
		return error_create(EBUSY, "stop it first, or " ELSEWHERE,
				    "process %d is already recording into %s",
				    session_recorder(store->dir), store->dir);
	store->was_abandoned = st.st_size;
	// The process id is only for messages. A full disk must not stop a `reset` that makes room.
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
	AUTO_CLOSE int dir_fd = -1;
	struct error *err = path_make_folder(dir, 0755, &dir_fd);
	if (err)
		return error_advise(err, remedy_for(err->code));
	store->dir = realpath(dir, NULL);
	if (!store->dir)
		return cannot("use", dir);
	AUTO_FREE char *samples = xasprintf("%s/" SESSION_SAMPLES, store->dir);
	TRY(make_own(dir_fd, samples, 0700, &store->samples_fd));
	return take_lock(store, dir_fd);
}

void store_deinit(struct store *store)
{
	// Removing the file would let two processes lock two files of one name.
	UNUSED int result = store->lock_fd < 0 ? 0 : ftruncate(store->lock_fd, 0);
	fd_cleanup(&store->lock_fd);
	fd_cleanup(&store->samples_fd);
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
	AUTO_CLOSE int fd = -1;
	TRY(make_own(store->samples_fd, current, mode_for(store, true), &fd));
	AUTO_FREE char *name = slice_name(clock_ns(CLOCK_REALTIME));
	*ret = xasprintf("%s/%s", current, name);
	return NULL;
}

static char *within_samples(const char *slice_path)
{
	return xasprintf(SESSION_CURRENT "/%s", base_name(slice_path));
}

struct error *store_create_slice(const struct store *store, char **ret_path, int *ret_fd)
{
	AUTO_FREE char *path = NULL;
	TRY(store_next_slice(store, &path));
	AUTO_FREE char *name = within_samples(path);
	int fd = openat(store->samples_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return cannot("create", path);
	fchmod(fd, mode_for(store, false));
	file_lock(fd);
	*ret_path = TAKE(path);
	*ret_fd = fd;
	return NULL;
}

void store_drop_slice(const struct store *store, const char *path)
{
	AUTO_FREE char *name = within_samples(path);
	unlinkat(store->samples_fd, name, 0);
}

struct error *store_nothing_to_save(const char *dir)
{
	return error_create(
		ENOENT, NULL,
		"%s/" SESSION_SAMPLES "/" SESSION_CURRENT " doesn't exist: nothing to save", dir);
}

struct error *store_save(const struct store *store, const char *name)
{
	TRY(session_check_name(name));
	AUTO_FREE char *to = store_path(store, name);
	AUTO(slices_free) struct slices slices = { 0 };
	struct stat st;
	if (ends_with(name, ".log") || ends_with(name, ".log.old") || ends_with(name, ".conf"))
		return error_create(EINVAL, "choose another name",
				    "%s could be the name of a log or of the settings", name);
	if (lstat(to, &st) == 0 || string_equal(name, SESSION_CURRENT))
		return error_create(EEXIST, "choose another name", "session %s already exists", to);
	error_destroy(session_slices(store->dir, SESSION_CURRENT, &slices));
	if (!slices.count)
		return store_nothing_to_save(store->dir);
	if (renameat(store->samples_fd, SESSION_CURRENT, store->samples_fd, name) < 0)
		return cannot("create", to);
	return NULL;
}

struct error *store_remove(const struct store *store, const char *name)
{
	TRY(session_check_name(name));
	AUTO_FREE char *path = store_path(store, name);
	int fd = -1;
	AUTO(error_cleanup) struct error *err = open_own(store->samples_fd, path, &fd);
	if (err)
		return err->code == ENOENT ? NULL : TAKE(err);
	DIR *folder = must_allocate(fdopendir(fd));
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (ends_with(entry->d_name, SESSION_SLICE_SUFFIX) ||
		    starts_with(entry->d_name, ".sonde-"))
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
	closedir(folder);
	if (unlinkat(store->samples_fd, name, AT_REMOVEDIR) == 0)
		return NULL;
	return error_create(errno, errno == ENOTEMPTY ? "move away what is not sonde's" : NULL,
			    "cannot remove %s: %m", path);
}

static bool is_growing(const struct slice *slice)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, slice->path, 0);
	return file_is_locked(fd);
}

size_t store_trim(const struct store *store, uint64_t size)
{
	AUTO(slices_free) struct slices slices = { 0 };
	error_destroy(session_slices(store->dir, SESSION_CURRENT, &slices));
	uint64_t taken = 0;
	size_t left = 0, gone = 0;
	vector_for_each(slice, &slices) {
		taken += slice->start_ns ? slice->size : 0;
		left += slice->start_ns != 0;
	}
	vector_for_each(slice, &slices) {
		if (taken <= size || left - gone < 2 || !slice->start_ns || is_growing(slice))
			continue;
		store_drop_slice(store, slice->path);
		taken -= slice->size;
		gone++;
	}
	return gone;
}

bool store_is_gone(const struct store *store)
{
	struct stat st;
	return fstat(store->samples_fd, &st) == 0 && !st.st_nlink;
}

void store_log(const struct store *store, const char *log, const char *format, ...)
{
	AUTO_FREE char *aside = xasprintf("%s.old", log);
	struct stat st = { 0 };
	if (fstatat(store->samples_fd, log, &st, 0) == 0 && (uint64_t)st.st_size >= LARGEST_LOG)
		renameat(store->samples_fd, log, store->samples_fd, aside);
	AUTO_FREE char *text = FORMATTED(format);
	AUTO_BUFFER struct buffer line = { 0 };
	escape_text(&line, text);
	buffer_putc(&line, '\n');
	AUTO_CLOSE int fd = openat(store->samples_fd, log,
				   O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
				   mode_for(store, false));
	file_write_all(fd, line.data, line.size);
	fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_END), LOG_RESERVE);
}
