#include "target/procfs/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "target/procfs/descriptor.h"

struct file_search {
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
	// A deleted file's inode number is soon reused, but with another generation.
	long generation = 0;
	return !mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == (uint32_t)mapping->generation;
}

static PRINTF(2) bool offer(const struct file_search *search, const char *format, ...)
{
	AUTO_FREE char *path = FORMATTED(format);
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
	return fd >= 0 && (!search->mapping->inode || has_inode_of(fd, search->mapping)) &&
	       search->accept(search->context, take_fd(&fd));
}

static bool offer_descriptor(void *search, pid_t pid, int fd)
{
	return offer(search, "/proc/%d/fd/%d", proc_number(pid), fd);
}

bool mapped_file_find(pid_t pid, const struct target_mapping *mapping,
		      bool (*accept)(void *context, int fd), void *context)
{
	struct file_search search = { mapping, accept, context };
	AUTO_FREE char *path = proc_plain_path(mapping->path);
	pid_t number = proc_number(pid);
	return offer(&search, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, number, mapping->start,
		     mapping->start + mapping->size) ||
	       offer(&search, "/proc/%d/root%s", number, path) ||
	       offer(&search, "%s", path) || // the process may have ended
	       offer(&search, "/proc/%d/exe", number) ||
	       descriptor_find(pid, path, offer_descriptor, &search);
}

struct header_search {
	const struct target_mapping *wanted;
	uint64_t start, device, inode; // of the latest mapping with file offset 0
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

// /proc/PID/maps shows no inode generations, so it cannot reveal that an inode number was reused.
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
