#include "base/path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#define MAX_LINKS 40
#define FOLDER (O_PATH | O_DIRECTORY)

struct walk {
	const char *action, *path; // for messages
	mode_t folder_mode; // for creating missing folders; 0 to create none
	char **ret_name; // if not NULL, a regular file at the end is named there, and not opened
	unsigned links;
};

static struct error *fail(const struct walk *walk, int code)
{
	return error_create(code, NULL, "cannot %s %s: %m", walk->action, walk->path);
}

bool path_trusts_user(uid_t owner)
{
	const char *invoker = geteuid() ? NULL : getenv("SUDO_UID");
	return !owner || owner == geteuid() || (invoker && owner == strtoul(invoker, NULL, 10));
}

static bool is_shared(int dir_fd)
{
	struct stat st;
	return fstatat(dir_fd, "", &st, AT_EMPTY_PATH) < 0 || st.st_mode & S_IWOTH;
}

// In a user namespace the machine's root, who made /dev/stdout, has another uid.
static bool owns_the_system(uid_t owner)
{
	struct stat st;
	return stat("/", &st) == 0 && st.st_uid == owner;
}

static bool is_planted_link(int dir_fd, const struct stat *link)
{
	return !path_trusts_user(link->st_uid) &&
	       (is_shared(dir_fd) || (!geteuid() && !owns_the_system(link->st_uid)));
}

static struct error *refuse(const struct walk *walk, const char *name, const char *kind,
			    uid_t owner)
{
	return error_create(EACCES, "remove it, or write elsewhere",
			    "cannot %s %s: %s is a %s that user %u made", walk->action, walk->path,
			    name, kind, owner);
}

// Some file systems give every file the owner of their top folder.
static bool owns_folder(int dir_fd, uid_t owner)
{
	struct stat st;
	return fstatat(dir_fd, "", &st, AT_EMPTY_PATH) == 0 && st.st_uid == owner;
}

static struct error *check_file(const struct walk *walk, int dir_fd, const char *name,
				const struct stat *st)
{
	if (S_ISFIFO(st->st_mode) && !path_trusts_user(st->st_uid) && is_shared(dir_fd))
		return refuse(walk, name, "FIFO", st->st_uid);
	if (S_ISREG(st->st_mode) && !path_trusts_user(st->st_uid) && is_shared(dir_fd) &&
	    !owns_folder(dir_fd, st->st_uid))
		return refuse(walk, name, "file", st->st_uid);
	if (S_ISREG(st->st_mode) && st->st_nlink > 1 && !geteuid() && is_shared(dir_fd))
		return error_create(EACCES, "remove it, or write elsewhere",
				    "cannot %s %s: %s is a hard link that anyone may have made",
				    walk->action, walk->path, name);
	return NULL;
}

static struct error *walk_from(struct walk *walk, int from_fd, const char *path, int flags,
			       int *ret);

// The magic links in /proc are the kernel's, and lead to open files that may have no path.
static bool is_magic(int link_fd)
{
	struct statfs fs;
	return fstatfs(link_fd, &fs) == 0 && fs.f_type == PROC_SUPER_MAGIC;
}

// Opening one of our own descriptors again would lose its offset, and its O_APPEND.
static int open_magic(int dir_fd, const char *name, int flags)
{
	struct stat here, ours;
	bool is_ours = fstat(dir_fd, &here) == 0 && stat("/proc/self/fd", &ours) == 0 &&
		       is_same_inode(&here, &ours);
	if (is_ours && flags & O_WRONLY)
		return fcntl((int)strtol(name, NULL, 10), F_DUPFD_CLOEXEC, 0);
	return openat(dir_fd, name, flags | O_CLOEXEC);
}

// The link is opened with O_PATH, so that its target and its owner are read from the same link.
static struct error *follow(struct walk *walk, int dir_fd, const char *name, int flags, int *ret)
{
	char text[PATH_MAX] = "";
	struct stat st;
	AUTO_CLOSE int link = openat(dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (link < 0 || fstat(link, &st) < 0)
		return fail(walk, errno);
	if (!S_ISLNK(st.st_mode))
		return fail(walk, ENOTDIR);
	if (is_magic(link)) {
		*ret = open_magic(dir_fd, name, flags);
		return *ret < 0 ? fail(walk, errno) : NULL;
	}
	if (is_planted_link(dir_fd, &st))
		return refuse(walk, name, "link", st.st_uid);
	if (++walk->links > MAX_LINKS)
		return fail(walk, ELOOP);
	if (readlinkat(link, "", text, sizeof(text) - 1) < 0)
		return fail(walk, errno);
	close(take_fd(&link));
	return walk_from(walk, dir_fd, text, flags, ret);
}

// Opens one component. A file is checked before, since opening a FIFO waits, and again after, since
// the name may by then be another file's.
static struct error *step(struct walk *walk, int dir_fd, const char *name, int flags, int *ret)
{
	struct stat st = { 0 };
	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		TRY(check_file(walk, dir_fd, name, &st));
	else if (walk->folder_mode && mkdirat(dir_fd, name, walk->folder_mode) < 0 &&
		 errno != EEXIST)
		return fail(walk, errno);
	AUTO_CLOSE int fd = openat(dir_fd, name, (flags & ~O_TRUNC) | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 && (errno == ELOOP || errno == ENOTDIR))
		return follow(walk, dir_fd, name, flags, ret);
	if (fd < 0 || fstat(fd, &st) < 0)
		return fail(walk, errno);
	TRY(check_file(walk, dir_fd, name, &st));
	*ret = take_fd(&fd);
	return NULL;
}

static struct error *last_step(struct walk *walk, int dir_fd, const char *name, int flags, int *ret)
{
	struct stat st = { 0 };
	if (!walk->ret_name || flags == FOLDER ||
	    (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) ? errno != ENOENT :
							       !S_ISREG(st.st_mode)))
		return step(walk, dir_fd, name, flags, ret);
	TRY(check_file(walk, dir_fd, name, &st));
	*ret = openat(dir_fd, ".", FOLDER | O_CLOEXEC);
	if (*ret < 0)
		return fail(walk, errno);
	*walk->ret_name = xstrdup(name);
	return NULL;
}

static struct error *walk_from(struct walk *walk, int from_fd, const char *path, int flags,
			       int *ret)
{
	if (!*path)
		return fail(walk, ENOENT);
	AUTO_FREE char *names = xstrdup(path);
	AUTO_CLOSE int fd = *path == '/' ? open("/", FOLDER | O_CLOEXEC) : -1;
	if (*path == '/' && fd < 0)
		return fail(walk, errno);
	char *rest = names;
	for (char *name = strsep(&rest, "/"); name; name = strsep(&rest, "/")) {
		if (!*name && rest)
			continue;
		AUTO_CLOSE int outer = take_fd(&fd);
		int dir_fd = outer < 0 ? from_fd : outer;
		TRY(rest ? step(walk, dir_fd, name, FOLDER, &fd) :
			   last_step(walk, dir_fd, *name ? name : ".", flags, &fd));
	}
	*ret = take_fd(&fd);
	return NULL;
}

struct error *path_open_to_write(const char *path, int *ret)
{
	struct walk walk = { "write", path };
	return walk_from(&walk, AT_FDCWD, path, O_WRONLY | O_NOCTTY, ret);
}

struct error *path_resolve(const char *path, int *ret_fd, char **ret_name)
{
	struct walk walk = { "write", path, .ret_name = ret_name };
	*ret_name = NULL;
	// O_TRUNC applies only to a file that is reached through another process's /proc/PID/fd.
	return walk_from(&walk, AT_FDCWD, path, O_WRONLY | O_NOCTTY | O_TRUNC, ret_fd);
}

static bool stat_parent(const char *path, struct stat *ret)
{
	AUTO_CLOSE int dir_fd = -1;
	error_destroy(path_open_parent(path, &dir_fd));
	return fstat(dir_fd, ret) == 0;
}

bool path_is_same(const char *a, const char *b)
{
	struct stat of_a, of_b;
	return string_equal(base_name(a), base_name(b)) && stat_parent(a, &of_a) &&
	       stat_parent(b, &of_b) && is_same_inode(&of_a, &of_b);
}

struct error *path_open_parent(const char *path, int *ret)
{
	struct walk walk = { "write", path };
	AUTO_FREE char *folder = xasprintf("%.*s.", (int)(base_name(path) - path), path);
	return walk_from(&walk, AT_FDCWD, folder, FOLDER, ret);
}

struct error *path_make_folder(const char *path, mode_t mode, int *ret)
{
	struct walk walk = { "make the folder", path, mode };
	return walk_from(&walk, AT_FDCWD, path, FOLDER, ret);
}
