#include "target/mapped_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/file.h"

struct search {
	const struct target_mapping *mapping;
	bool (*accept)(void *context, int fd);
	void *context;
};

// On these file systems, stat() and the list of mappings give different devices for one file.
static bool has_virtual_device(int fd)
{
	struct statfs fs;
	return fstatfs(fd, &fs) == 0 &&
	       (fs.f_type == OVERLAYFS_SUPER_MAGIC || fs.f_type == BTRFS_SUPER_MAGIC);
}

static bool has_inode_of(int fd, const struct target_mapping *mapping)
{
	struct stat st;
	if (fstat(fd, &st) < 0)
		return false;
	if (st.st_dev == mapping->device ?
		    st.st_ino != mapping->inode :
		    (uint32_t)st.st_ino != (uint32_t)mapping->inode || !has_virtual_device(fd))
		return false;
	// The number of a deleted file is soon given to a new one.
	long generation = 0;
	return !mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == (uint32_t)mapping->generation;
}

static PRINTF(2) bool offer(const struct search *search, const char *format, ...)
{
	AUTO_FREE char *path = FORMATTED(format);
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
	return fd >= 0 && (!search->mapping->inode || has_inode_of(fd, search->mapping)) &&
	       search->accept(search->context, take_fd(&fd));
}

static bool links_to(int dir_fd, const char *name, const char *path)
{
	char text[PATH_MAX] = "";
	if (readlinkat(dir_fd, name, text, sizeof(text) - 1) < 0)
		return false;
	AUTO_FREE char *target = proc_plain_path(text);
	return string_equal(target, path);
}

static bool offer_descriptors(const struct search *search, pid_t pid, const char *path)
{
	AUTO_FREE char *folder = xasprintf("/proc/%d/fd", pid);
	DIR *dir = opendir(folder);
	if (!dir)
		return false;
	bool found = false;
	for (struct dirent *entry; !found && (entry = readdir(dir));)
		found = links_to(dirfd(dir), entry->d_name, path) &&
			offer(search, "%s/%s", folder, entry->d_name);
	closedir(dir);
	return found;
}

bool mapped_file_find(pid_t pid, const struct target_mapping *mapping,
		      bool (*accept)(void *context, int fd), void *context)
{
	const struct search search = { mapping, accept, context };
	AUTO_FREE char *path = proc_plain_path(mapping->path);
	pid = proc_number(pid);
	return offer(&search, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
		     mapping->start + mapping->size) ||
	       offer(&search, "/proc/%d/root%s", pid, path) ||
	       offer(&search, "%s", path) || // the process may have ended
	       offer(&search, "/proc/%d/exe", pid) || offer_descriptors(&search, pid, path);
}

struct header_search {
	const struct target_mapping *wanted;
	uint64_t start, device, inode; // of the last start of a file so far
	bool found;
};

static void look_for_header(void *context, const struct target_mapping *mapping)
{
	struct header_search *search = context;
	const struct target_mapping *wanted = search->wanted;
	if (search->found || mapping->start > wanted->start || !mapping->inode)
		return;
	if (!mapping->file_offset) {
		search->start = mapping->start;
		search->device = mapping->device;
		search->inode = mapping->inode;
	}
	if (wanted->start - mapping->start >= mapping->size)
		return;
	AUTO_FREE char *path = proc_plain_path(mapping->path);
	AUTO_FREE char *wanted_path = proc_plain_path(wanted->path);
	search->found = string_equal(path, wanted_path) &&
			(!wanted->inode || (uint32_t)mapping->inode == (uint32_t)wanted->inode);
	if (mapping->device != search->device || mapping->inode != search->inode)
		search->start = 0;
}

// The list of mappings has no generations, so there a successor with the same number looks the
// same.
static bool inode_was_reused(pid_t pid, const struct target_mapping *mapping)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/root%s", proc_number(pid), mapping->path);
	AUTO_CLOSE int fd = mapping->inode ? file_open_regular(AT_FDCWD, path, 0) : -1;
	struct stat st;
	return fd >= 0 && fstat(fd, &st) == 0 && st.st_dev == mapping->device &&
	       st.st_ino == mapping->inode && !has_inode_of(fd, mapping);
}

bool mapped_file_header(pid_t pid, const struct target_mapping *mapping, uint64_t *ret)
{
	struct header_search search = { .wanted = mapping };
	proc_each_mapping(pid, look_for_header, &search);
	*ret = search.start;
	return search.found && !inode_was_reused(pid, mapping);
}
