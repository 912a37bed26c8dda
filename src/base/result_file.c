#include "base/result_file.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/inputs.h"
#include "base/name_lock.h"
#include "base/path.h"
#include "base/temp_file.h"

struct result_file {
	int fd; // owned
	char *path, *name; // `name` is in the temporary file's folder, after any links
	struct temp_file temp; // none if the old file can only be rewritten in place
	struct name_lock *lock; // NULL for a stream, and once committed
};

static struct error *refuse_if_input(const struct result_file *file, int old_fd)
{
	struct stat st;
	if (old_fd < 0 || fstat(old_fd, &st) < 0 || !inputs_include(&st))
		return NULL;
	return error_create(EEXIST, "name another file",
			    "will not overwrite %s, which this command reads", file->path);
}

static struct error *create_temp(struct result_file *file, int dir_fd)
{
	TRY(name_lock_create(dir_fd, file->name, file->path, &file->lock));
	int old_fd = name_lock_file(file->lock);
	// Renaming needs no right to the file, but a read-only file is not meant to be replaced.
	if (old_fd < 0 && name_lock_is_taken(file->lock))
		return error_cannot_write(faccessat(dir_fd, file->name, W_OK, 0) ? errno : EBUSY,
					  file->path);
	TRY(refuse_if_input(file, old_fd));
	file->fd = temp_file_init_at(&file->temp, dir_fd);
	if (old_fd >= 0 && (file->fd == -EACCES || file->fd == -EPERM || file->fd == -EROFS))
		return temp_scratch(temp_folder("/tmp"), &file->fd, NULL);
	return file->fd < 0 ? error_cannot_write(-file->fd, file->path) : NULL;
}

struct error *result_file_create(const char *path, struct result_file **ret)
{
	AUTO(result_file_cleanup) struct result_file *file = xmalloc(sizeof(*file));
	*file = (struct result_file){ -1, xstrdup(path) };
	AUTO_CLOSE int fd = -1;
	TRY(path_resolve(path, &fd, &file->name));
	if (file->name)
		TRY(create_temp(file, fd));
	else
		file->fd = take_fd(&fd);
	*ret = TAKE(file);
	return NULL;
}

void result_file_destroy(struct result_file *file)
{
	if (!file)
		return;
	temp_file_deinit(&file->temp);
	name_lock_destroy(file->lock);
	fd_cleanup(&file->fd);
	free(file->path);
	free(file->name);
	free(file);
}

int result_file_descriptor(const struct result_file *file)
{
	return file->fd;
}

// The space is reserved first, so that a full disk leaves the old contents.
static struct error *rewrite_in_place(struct result_file *file, int old_fd)
{
	off_t size = lseek(file->fd, 0, SEEK_END);
	if (size && fallocate(old_fd, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP)
		return error_cannot_write(errno, file->path);
	if (!inputs_allow(old_fd) && !inputs_set_permissions(old_fd, old_fd))
		return error_create(EPERM, "name a file of your own",
				    "will not write %s, which more users can read than its input",
				    file->path);
	// `tail -f` starts again when it finds a file shorter.
	int code = ftruncate(old_fd, size) < 0 ? errno : -file_copy_start(old_fd, file->fd, size);
	if (!code && dup3(old_fd, file->fd, O_CLOEXEC) < 0)
		code = errno;
	return code ? error_cannot_write(code, file->path) : NULL;
}

// Through a hard link or a wider mode, a user who must not see the new contents may have it open.
static bool is_reusable(int old_fd)
{
	struct stat st;
	return fstat(old_fd, &st) == 0 && st.st_uid == geteuid() && st.st_nlink == 1 &&
	       inputs_allow(old_fd);
}

static struct error *replace(struct result_file *file, bool will_grow)
{
	int old_fd = name_lock_file(file->lock);
	TRY(refuse_if_input(file, old_fd));
	// Keep the old file if the disk has no room for the new one's first byte.
	if (will_grow && old_fd >= 0 && fallocate(file->fd, FALLOC_FL_KEEP_SIZE, 0, 1) < 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return error_cannot_write(errno, file->path);
	TRY(name_lock_transfer(file->lock, &file->temp, file->fd));
	if (!*file->temp.name || (will_grow && is_reusable(old_fd)))
		return rewrite_in_place(file, old_fd);
	// NFS reports a full disk only when a descriptor is closed.
	if (close(fcntl(file->fd, F_DUPFD_CLOEXEC, 0)) < 0 && errno != EBADF)
		return error_cannot_write(errno, file->path);
	inputs_set_permissions(file->fd, old_fd);
	int code = -temp_file_rename(&file->temp, file->fd, file->temp.dir_fd, file->name,
				     old_fd >= 0);
	// A file that is mounted, or another user's in a sticky folder, cannot be renamed over.
	if (old_fd >= 0 && (code == EBUSY || code == EPERM))
		return rewrite_in_place(file, old_fd);
	return code ? error_cannot_write(code, file->path) : NULL;
}

struct error *result_file_commit(struct result_file *file, bool will_grow)
{
	if (!file->lock)
		return NULL;
	TRY(replace(file, will_grow));
	temp_file_deinit(&file->temp);
	name_lock_destroy(TAKE(file->lock));
	return NULL;
}
