#include "base/draft.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"

#define OWN_FILES "/proc/self/fd"

static int create_at(struct draft *draft, int dir_fd, const char *prefix, bool needs_name)
{
	*draft = (struct draft){ fcntl(dir_fd, F_DUPFD_CLOEXEC, 0) };
	if (draft->dir_fd < 0)
		return -errno;
	uint64_t number;
	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) < 0)
		number = now_ns();
	snprintf(draft->name, sizeof(draft->name), "%s%016" PRIx64, prefix, number);
	int fd = needs_name ? -1 : openat(dir_fd, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
	if (fd >= 0)
		return fd;
	fd = openat(dir_fd, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int result = fd < 0 ? -errno : fd;
	draft->has_name = fd >= 0;
	if (fd < 0)
		draft_deinit(draft);
	return result;
}

int draft_init_at(struct draft *draft, int dir_fd)
{
	// A nameless file can be linked only through /proc.
	return create_at(draft, dir_fd, ".sonde-", access(OWN_FILES, X_OK) < 0);
}

static struct error *create(struct draft *draft, const char *path, bool needs_name, int *ret_fd)
{
	*draft = (struct draft){ 0 };
	AUTO_CLOSE int dir_fd = -1;
	TRY(path_open_parent(path, &dir_fd));
	int fd = needs_name ? create_at(draft, dir_fd, "sonde-", true) :
			      draft_init_at(draft, dir_fd);
	if (fd < 0)
		return error_cannot_write(-fd, path);
	*ret_fd = fd;
	return NULL;
}

struct error *draft_init(struct draft *draft, const char *path, int *ret_fd)
{
	return create(draft, path, false, ret_fd);
}

static int link_nameless(int fd, int dir_fd, const char *name)
{
	AUTO_FREE char *own = xasprintf(OWN_FILES "/%d", fd);
	return linkat(AT_FDCWD, own, dir_fd, name, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

static int link_temp_name(struct draft *draft, int fd)
{
	int result = draft->has_name ? 0 : link_nameless(fd, draft->dir_fd, draft->name);
	draft->has_name = !result;
	return result;
}

// NFS has no RENAME_NOREPLACE, and some file systems have no links either. gVisor's overlay can
// report a name as in use after its file was removed.
static int rename_to_free_name(const struct draft *draft, int dir_fd, const char *name)
{
	if (renameat2(draft->dir_fd, draft->name, dir_fd, name, RENAME_NOREPLACE) == 0)
		return 0;
	if (linkat(draft->dir_fd, draft->name, dir_fd, name, 0) == 0)
		return unlinkat(draft->dir_fd, draft->name, 0);
	if (fstatat(dir_fd, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW) < 0)
		return renameat(draft->dir_fd, draft->name, dir_fd, name);
	errno = EEXIST;
	return -1;
}

int draft_rename(struct draft *draft, int fd, int dir_fd, const char *name, bool replace)
{
	if (!replace && !draft->has_name)
		return link_nameless(fd, dir_fd, name);
	int result = link_temp_name(draft, fd);
	if (result < 0)
		return result;
	if ((replace ? renameat(draft->dir_fd, draft->name, dir_fd, name) :
		       rename_to_free_name(draft, dir_fd, name)) < 0)
		return -errno;
	draft->has_name = false;
	return 0;
}

// As renameat(), but it moves an existing `place` away first: ext4 flushes a file that is renamed
// over another, which is slow for a large capture.
static int move_aside(const struct draft *draft, int dir_fd, const char *name, const char *place)
{
	AUTO_FREE char *spare = xasprintf("%s.old", draft->name);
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

struct error *draft_commit(struct draft *draft, int fd, const char *path, const char *old_suffix)
{
	AUTO_CLOSE int dir_fd = -1;
	TRY(path_open_parent(path, &dir_fd));
	// Linking is the step that a full disk may refuse, so it comes before any file is moved.
	int result = link_temp_name(draft, fd);
	if (result < 0)
		return error_cannot_write(-result, path);

	AUTO_FREE char *old = old_suffix ? xasprintf("%s%s", path, old_suffix) : NULL;
	if (old && move_aside(draft, dir_fd, base_name(path), base_name(old)) < 0 &&
	    errno != ENOENT)
		return error_create(errno, "move it away, or write elsewhere",
				    "cannot keep the existing %s as %s: %m", path, old);
	result = draft_rename(draft, fd, dir_fd, base_name(path), !old);
	if (result < 0)
		return error_cannot_write(-result, path);
	draft_deinit(draft);
	return NULL;
}

void draft_deinit(struct draft *draft)
{
	if (draft->has_name)
		unlinkat(draft->dir_fd, draft->name, 0);
	if (*draft->name)
		close(draft->dir_fd);
	*draft = (struct draft){ 0 };
}

const char *draft_folder(const char *usual)
{
	const char *chosen = getenv("TMPDIR");
	return chosen && *chosen ? chosen : usual;
}

struct error *draft_scratch(const char *folder, int *ret_fd, char **ret_path)
{
	AUTO_FREE char *inside = xasprintf("%s/", folder);
	AUTO(draft_deinit) struct draft draft;
	struct error *err = create(&draft, inside, ret_path, ret_fd);
	if (err)
		return error_advise(err, "set TMPDIR to a folder with room");
	if (ret_path) {
		*ret_path = xasprintf("%s%s", inside, draft.name);
		draft.has_name = false;
	}
	return NULL;
}
