#include "base/draft.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"

#define OWN_FILES "/proc/self/fd"

static struct error *cannot_write(const char *path)
{
	return error_create(errno, NULL, "cannot write %s: %m", path);
}

static struct error *create(struct draft *draft, const char *path, const char *prefix,
			    bool needs_name, int *ret_fd)
{
	*draft = (struct draft){ 0 };
	TRY(path_open_parent(path, &draft->dir_fd));
	uint64_t number;
	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) < 0)
		number = now_ns();
	snprintf(draft->name, sizeof(draft->name), "%s%016" PRIx64, prefix, number);
	*ret_fd =
		needs_name ? -1 : openat(draft->dir_fd, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
	if (*ret_fd >= 0)
		return NULL;
	*ret_fd = openat(draft->dir_fd, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	draft->has_name = *ret_fd >= 0;
	return draft->has_name ? NULL : cannot_write(path);
}

struct error *draft_init(struct draft *draft, const char *path, int *ret_fd)
{
	// A nameless file can be linked only through /proc.
	return create(draft, path, ".sonde-", access(OWN_FILES, X_OK) < 0, ret_fd);
}

// As renameat(), but in steps: ext4 writes a file out before that replaces another, and a capture
// can be large.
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
	AUTO_FREE char *own = xasprintf(OWN_FILES "/%d", fd);
	if (!draft->has_name &&
	    linkat(AT_FDCWD, own, draft->dir_fd, draft->name, AT_SYMLINK_FOLLOW) < 0)
		return cannot_write(path);
	draft->has_name = true;

	AUTO_FREE char *old = old_suffix ? xasprintf("%s%s", path, old_suffix) : NULL;
	if (old && move_aside(draft, dir_fd, base_name(path), base_name(old)) < 0 &&
	    errno != ENOENT)
		return error_create(errno, "move it away, or write elsewhere",
				    "cannot keep the existing %s as %s: %m", path, old);
	if (renameat(draft->dir_fd, draft->name, dir_fd, base_name(path)) < 0)
		return cannot_write(path);
	draft->has_name = false;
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
	struct error *err = create(&draft, inside, "sonde-", ret_path, ret_fd);
	if (err)
		return error_advise(err, "set TMPDIR to a folder with room");
	if (ret_path) {
		*ret_path = xasprintf("%s%s", inside, draft.name);
		draft.has_name = false;
	}
	return NULL;
}
