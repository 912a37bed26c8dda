#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/resource_limits.h"
#include "base/temp_file.h"

int file_open_regular(int dir_fd, const char *path, int flags)
{
	struct stat st;
	if (fstatat(dir_fd, path, &st, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) < 0)
		return -errno;
	if (!S_ISREG(st.st_mode))
		return -EINVAL;
	// The file may be replaced between the two calls, so check what was opened too.
	AUTO_CLOSE int fd =
		openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
	if (fd < 0 || fstat(fd, &st) < 0)
		return -limit_note_errno(errno);
	return S_ISREG(st.st_mode) ? take_fd(&fd) : -EINVAL;
}

int file_read_fd(int fd, struct buffer *out)
{
	for (;;) {
		char *end = buffer_reserve(out, KIB(4));
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, end, out->capacity - out->size));
		if (got <= 0)
			return got ? -errno : 0;
		out->size += got;
	}
}

int file_read(struct buffer *out, const char *format, ...)
{
	AUTO_FREE char *path = FORMATTED(format);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -limit_note_errno(errno) : file_read_fd(fd, out);
}

char *file_text(const char *format, ...)
{
	AUTO_FREE char *path = FORMATTED(format);
	struct buffer text = { 0 };
	file_read(&text, "%s", path);
	return buffer_text(&text);
}

long file_read_number(const char *path, long fallback)
{
	AUTO_FREE char *text = file_text("%s", path);
	char *end;
	long number = strtol(text, &end, 10);
	return end == text ? fallback : number;
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		// A target that shares our output may have made it non-blocking.
		if (wrote < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (wrote < 0)
			return -errno;
		else
			done += wrote;
	}
	return 0;
}

int file_copy_start(int fd, int from_fd, uint64_t size)
{
	for (off_t offset = 0; (uint64_t)offset < size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(sendfile(fd, from_fd, &offset, size - offset));
		if (sent <= 0)
			return sent ? -errno : -EIO;
	}
	return 0;
}

int file_spool(int fd, const void *start, size_t size)
{
	AUTO_CLOSE int copy = -1;
	AUTO(error_cleanup) struct error *err = temp_scratch(temp_folder("/tmp"), &copy, NULL);
	if (err)
		return -err->code;
	char chunk[KIB(64)];
	int result = file_write_all(copy, start, size);
	for (ssize_t got; !result && (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk))));)
		result = got < 0 ? -errno : file_write_all(copy, chunk, got);
	return result ?: take_fd(&copy);
}

// gVisor has no open file description locks, only POSIX's per-process locks.
static bool control_lock(int fd, int request, int older_request, struct flock *lock)
{
	return fcntl(fd, request, lock) == 0 ||
	       (errno == EINVAL && fcntl(fd, older_request, lock) == 0);
}

bool file_lock(int fd)
{
	return control_lock(fd, F_OFD_SETLK, F_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

bool file_is_locked(int fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_len = 1 }; // a name_lock uses a later byte
	return control_lock(fd, F_OFD_GETLK, F_GETLK, &lock) && lock.l_type != F_UNLCK;
}

char *path_expand_home(const char *path)
{
	const char *home = getenv("HOME");
	if (home && *home && path[0] == '~' && (!path[1] || path[1] == '/'))
		return xasprintf("%s%s", home, path + 1);
	return xstrdup(path);
}
