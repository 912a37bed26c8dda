#include "base/inputs.h"

#include <errno.h>
#include <pthread.h>
#include <sys/xattr.h>

#include "base/lock.h"
#include "base/vector.h"

#define ACL "system.posix_acl_access"
#define OWNER_ONLY 0600
#define EVERYONE 0666

// Who may use a file. The group and the owner matter only where they have more rights than others.
struct access {
	mode_t mode;
	gid_t group;
	uid_t owner; // -1 if the files have several
};

struct file_id {
	dev_t device;
	ino_t inode;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards the next two
static struct access common = { EVERYONE };
static VECTOR(struct file_id) files;

static bool is_public(struct access access)
{
	return access.mode & S_IROTH;
}

static mode_t group_privileges(mode_t mode)
{
	return mode & S_IRWXG & ~(mode << 3);
}

// An ACL may deny a user what the mode allows, so a file that has one counts as private.
static struct access access_of(int fd)
{
	struct stat st;
	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return (struct access){ OWNER_ONLY, .owner = -1 };
	mode_t group = fgetxattr(fd, ACL, NULL, 0) > 0 ? 0 : st.st_mode & S_IRWXG & EVERYONE;
	return (struct access){ OWNER_ONLY | group | (st.st_mode & group >> 3), st.st_gid,
				st.st_uid };
}

static struct access intersect(struct access a, struct access b)
{
	// A file has one group, so it cannot keep the privileges of two.
	if (a.group != b.group && group_privileges(a.mode) & b.mode)
		b.mode &= ~group_privileges(b.mode);
	struct access both = { a.mode & b.mode, a.group, is_public(a) ? b.owner : a.owner };
	if (!(group_privileges(a.mode) & both.mode))
		both.group = b.group;
	if (!is_public(a) && !is_public(b) && a.owner != b.owner)
		both.owner = -1;
	return both;
}

static struct access allowed(void)
{
	SCOPED_LOCK(&lock);
	return common;
}

void inputs_add(int fd)
{
	struct access access = access_of(fd);
	struct stat st;
	SCOPED_LOCK(&lock);
	common = intersect(common, access);
	if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
		vector_push(&files, (struct file_id){ st.st_dev, st.st_ino });
}

void inputs_add_private(void)
{
	inputs_add(-1);
}

bool inputs_include(const struct stat *file)
{
	SCOPED_LOCK(&lock);
	vector_for_each(id, &files) {
		if (id->device == file->st_dev && id->inode == file->st_ino)
			return true;
	}
	return false;
}

mode_t inputs_folder_mode(void)
{
	return is_public(allowed()) ? 0777 : 0700;
}

static bool is_within(int fd, struct access limit)
{
	struct stat st;
	if (fstat(fd, &st) < 0 || st.st_mode & EVERYONE & ~limit.mode)
		return false;
	// With an ACL, the group's bits are the most that any user or group in it gets.
	return !(st.st_mode & group_privileges(limit.mode)) ||
	       (st.st_gid == limit.group && fgetxattr(fd, ACL, NULL, 0) <= 0);
}

bool inputs_allow(int fd)
{
	return is_within(fd, allowed());
}

static mode_t get_umask(void)
{
	mode_t mask = umask(0077);
	umask(mask);
	return mask;
}

void inputs_narrow_umask(void)
{
	umask(get_umask() | (0777 & ~inputs_folder_mode()));
}

// The file may have inherited an ACL from its folder.
static bool give_to_group(int fd, gid_t group)
{
	return fchown(fd, -1, group) == 0 &&
	       (fremovexattr(fd, ACL) == 0 || errno == ENODATA || errno == ENOTSUP);
}

bool inputs_set_permissions(int fd, int replaced_fd)
{
	struct access limit = allowed(), access = limit;
	if (replaced_fd >= 0)
		access = intersect(access_of(replaced_fd), limit);
	mode_t mode = replaced_fd < 0 ? access.mode & ~get_umask() : access.mode;
	if (mode & group_privileges(access.mode) && !give_to_group(fd, access.group))
		mode &= ~group_privileges(access.mode);
	fchmod(fd, mode);
	// A file that root replaces stays its owner's, if that user can read the inputs.
	struct stat st;
	if (!geteuid() && replaced_fd >= 0 && fstat(replaced_fd, &st) == 0 &&
	    (is_public(limit) || limit.owner == st.st_uid)) {
		UNUSED int result = fchown(fd, st.st_uid, -1);
	}
	limit.mode |= S_IWGRP | S_IWOTH;
	return is_within(fd, limit);
}
