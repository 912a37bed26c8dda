#include "base/name_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/string_set.h"

// No other program has a reason to lock a byte this far out.
#define LOCKED_BYTE (INT64_C(1) << 62)
// Anyone who can read a folder can lock it, so a lock there only makes us wait.
#define FOLDER_TIMEOUT_NS (3 * NS_PER_S)

struct name_lock {
	int dir_fd, file_fd; // owned
	char *name, *path;
	struct stat holder; // the file that had the name; zeroed if there was none
};

static bool set_lock(int fd, short type, off_t offset)
{
	struct flock byte = { .l_type = type, .l_start = offset, .l_len = 1 };
	return fcntl(fd, F_OFD_SETLK, &byte) == 0;
}

static bool would_conflict(int fd, short type, off_t offset)
{
	struct flock byte = { .l_type = type, .l_start = offset, .l_len = 1 };
	return fcntl(fd, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

// Returns false only if another sonde holds the lock. A file system without locks, or a reader's
// lock, is no reason to refuse.
static bool try_lock(int fd)
{
	if (set_lock(fd, F_WRLCK, LOCKED_BYTE))
		return true;
	if (errno == EINVAL) // gVisor has no open file description locks
		return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
	return !would_conflict(fd, F_RDLCK, LOCKED_BYTE);
}

static struct error *busy(const struct name_lock *lock)
{
	return error_create(EBUSY, "give each run a file of its own, or wait for the other to end",
			    "another sonde is writing %s", lock->path);
}

// A folder takes only shared locks, so each contender takes one and then looks for another's.
static void lock_in_folder(const struct name_lock *lock)
{
	off_t offset = LOCKED_BYTE + kh_str_hash_func(lock->name);
	uint64_t end_ns = now_ns() + FOLDER_TIMEOUT_NS;
	while (set_lock(lock->dir_fd, F_RDLCK, offset) &&
	       would_conflict(lock->dir_fd, F_WRLCK, offset) && now_ns() < end_ns) {
		set_lock(lock->dir_fd, F_UNLCK, offset);
		// The pause is random, so that two contenders do not keep colliding.
		struct timespec pause = timespec_of(NS_PER_MS + hash_u64(now_ns()) % NS_PER_MS);
		nanosleep(&pause, NULL);
	}
}

static struct stat holder_of(const struct name_lock *lock)
{
	struct stat st;
	return fstatat(lock->dir_fd, lock->name, &st, AT_SYMLINK_NOFOLLOW) ? (struct stat){ 0 } :
									     st;
}

static bool lock_file(struct name_lock *lock)
{
	if (!S_ISREG(lock->holder.st_mode))
		return true;
	AUTO_CLOSE int fd = openat(lock->dir_fd, lock->name,
				   O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return true;
	lock->file_fd = take_fd(&fd);
	return is_same_inode(&lock->holder, &st) && try_lock(lock->file_fd);
}

struct error *name_lock_create(int dir_fd, const char *name, const char *path,
			       struct name_lock **ret)
{
	AUTO(name_lock_cleanup) struct name_lock *lock = xmalloc(sizeof(*lock));
	*lock = (struct name_lock){ openat(dir_fd, ".", O_RDONLY | O_CLOEXEC), -1, xstrdup(name),
				    xstrdup(path) };
	// A folder that we cannot read cannot be locked either.
	if (lock->dir_fd < 0 && (lock->dir_fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_cannot_write(errno, path);
	lock->holder = holder_of(lock);
	if (!lock_file(lock))
		return busy(lock);
	lock_in_folder(lock);
	struct stat now = holder_of(lock);
	if (!is_same_inode(&lock->holder, &now))
		return busy(lock);
	*ret = TAKE(lock);
	return NULL;
}

void name_lock_destroy(struct name_lock *lock)
{
	if (!lock)
		return;
	fd_cleanup(&lock->file_fd);
	fd_cleanup(&lock->dir_fd);
	free(lock->name);
	free(lock->path);
	free(lock);
}

int name_lock_file(const struct name_lock *lock)
{
	return lock->file_fd;
}

bool name_lock_is_taken(const struct name_lock *lock)
{
	return lock->holder.st_mode;
}

// The temporary file may be the only record of a long run.
static struct error *keep_beside(const struct name_lock *lock, struct temp_file *temp, int fd)
{
	AUTO_FREE char *spare = xasprintf("%s.%d", lock->name, getpid());
	bool is_kept = *temp->name && temp_file_rename(temp, fd, lock->dir_fd, spare, false) == 0;
	return error_create(EBUSY, "give each run a file of its own",
			    "another program has meanwhile written %s%s%s", lock->path,
			    is_kept ? ", so this run's output is beside it, in " : "",
			    is_kept ? spare : "");
}

struct error *name_lock_transfer(const struct name_lock *lock, struct temp_file *temp, int fd)
{
	struct stat now = holder_of(lock);
	if (now.st_mode && !is_same_inode(&lock->holder, &now))
		return keep_beside(lock, temp, fd);
	try_lock(fd);
	return NULL;
}
