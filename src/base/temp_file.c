#include "base/temp_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"

#define OWN_FILES "/proc/self/fd"

static int create_at(struct temp_file *temp, int dir_fd, const char *prefix, bool needs_name)
{
	*temp = (struct temp_file){ fcntl(dir_fd, F_DUPFD_CLOEXEC, 0) };
	if (temp->dir_fd < 0)
		return -errno;
	uint64_t number;
	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) < 0)
		number = now_ns();
	snprintf(temp->name, sizeof(temp->name), "%s%016" PRIx64, prefix, number);
	int fd = needs_name ? -1 : openat(dir_fd, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
	if (fd >= 0)
		return fd;
	fd = openat(dir_fd, temp->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int result = fd < 0 ? -errno : fd;
	temp->has_name = fd >= 0;
	if (fd < 0)
		temp_file_deinit(temp);
	return result;
}

int temp_file_init_at(struct temp_file *temp, int dir_fd)
{
	// A nameless file can be linked only through /proc.
	return create_at(temp, dir_fd, ".sonde-", access(OWN_FILES, X_OK) < 0);
}

static struct error *create(struct temp_file *temp, const char *path, bool needs_name, int *ret_fd)
{
	*temp = (struct temp_file){ 0 };
	AUTO_CLOSE int dir_fd = -1;
	TRY(path_open_parent(path, &dir_fd));
	int fd = needs_name ? create_at(temp, dir_fd, "sonde-", true) :
			      temp_file_init_at(temp, dir_fd);
	if (fd < 0)
		return error_cannot_write(-fd, path);
	*ret_fd = fd;
	return NULL;
}

struct error *temp_file_init(struct temp_file *temp, const char *path, int *ret_fd)
{
	return create(temp, path, false, ret_fd);
}

static int link_nameless(int fd, int dir_fd, const char *name)
{
	AUTO_FREE char *own = xasprintf(OWN_FILES "/%d", fd);
	return linkat(AT_FDCWD, own, dir_fd, name, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

static int link_temp_name(struct temp_file *temp, int fd)
{
	int result = temp->has_name ? 0 : link_nameless(fd, temp->dir_fd, temp->name);
	temp->has_name = !result;
	return result;
}

// NFS has no RENAME_NOREPLACE, and some file systems have no links either. gVisor's overlay can
// report a name as in use after its file was removed.
static int rename_to_free_name(const struct temp_file *temp, int dir_fd, const char *name)
{
	if (renameat2(temp->dir_fd, temp->name, dir_fd, name, RENAME_NOREPLACE) == 0)
		return 0;
	if (linkat(temp->dir_fd, temp->name, dir_fd, name, 0) == 0)
		return unlinkat(temp->dir_fd, temp->name, 0);
	if (fstatat(dir_fd, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW) < 0)
		return renameat(temp->dir_fd, temp->name, dir_fd, name);
	errno = EEXIST;
	return -1;
}

int temp_file_rename(struct temp_file *temp, int fd, int dir_fd, const char *name, bool replace)
{
	if (!replace && !temp->has_name)
		return link_nameless(fd, dir_fd, name);
	int result = link_temp_name(temp, fd);
	if (result < 0)
		return result;
	if ((replace ? renameat(temp->dir_fd, temp->name, dir_fd, name) :
		       rename_to_free_name(temp, dir_fd, name)) < 0)
		return -errno;
	temp->has_name = false;
	return 0;
}

// As renameat(), but it moves an existing `place` away first: ext4 flushes a file that is renamed
// over another, which is slow for a large capture.
static int move_aside(const struct temp_file *temp, int dir_fd, const char *name, const char *place)
{
	AUTO_FREE char *spare = xasprintf("%s.old", temp->name);
	struct stat st;
	bool is_taken = fstatat(dir_fd, place, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
			S_ISREG(st.st_mode) && renameat(dir_fd, place, dir_fd, spare) == 0;
	int result = renameat(dir_fd, name, dir_fd, place), code = errno;
	if (is_taken && result == 0)
		unlinkat(dir_fd, spare, 0);
	else if (is_taken)
		renameat(dir_fd, spare, dir_fd, place);
	errno = code;
	return result;
}

static struct error *replace_file(struct temp_file *temp, int fd, int dir_fd, const char *path,
				  const char *old_suffix)
{
	// Linking is the step that a full disk may refuse, so it comes before any file is moved.
	int result = link_temp_name(temp, fd);
	if (result < 0)
		return error_cannot_write(-result, path);

	AUTO_FREE char *old = old_suffix ? xasprintf("%s%s", path, old_suffix) : NULL;
	if (old && move_aside(temp, dir_fd, base_name(path), base_name(old)) < 0 && errno != ENOENT)
		return error_create(errno, "move it away, or write elsewhere",
				    "cannot keep the existing %s as %s: %m", path, old);
	result = temp_file_rename(temp, fd, dir_fd, base_name(path), !old);
	return result < 0 ? error_cannot_write(-result, path) : NULL;
}

struct error *temp_file_commit(struct temp_file *temp, int fd, const char *path,
			       const char *old_suffix)
{
	AUTO_CLOSE int dir_fd = -1;
	TRY(path_open_parent(path, &dir_fd));
	// A free name is taken in one step, so that a kill cannot leave the temporary name behind.
	int result = temp_file_rename(temp, fd, dir_fd, base_name(path), false);
	if (result == -EEXIST)
		TRY(replace_file(temp, fd, dir_fd, path, old_suffix));
	else if (result < 0)
		return error_cannot_write(-result, path);
	temp_file_deinit(temp);
	return NULL;
}

void temp_file_deinit(struct temp_file *temp)
{
	if (temp->has_name)
		unlinkat(temp->dir_fd, temp->name, 0);
	if (*temp->name)
		close(temp->dir_fd);
	*temp = (struct temp_file){ 0 };
}

const char *temp_folder(const char *usual)
{
	const char *chosen = getenv("TMPDIR");
	return chosen && *chosen ? chosen : usual;
}

struct error *temp_scratch(const char *folder, int *ret_fd, char **ret_path)
{
	AUTO_FREE char *inside = xasprintf("%s/", folder);
	AUTO(temp_file_deinit) struct temp_file temp;
	struct error *err = create(&temp, inside, ret_path, ret_fd);
	if (err)
		return error_advise(err, "set TMPDIR to a folder with room");
	if (ret_path) {
		*ret_path = xasprintf("%s%s", inside, temp.name);
		temp.has_name = false;
	}
	return NULL;
}
