#include "target/procfs/readers.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"

#define PTMX_DEVICE makedev(TTYAUX_MAJOR, 2)

// An open end of a pipe, which its device and inode identify, or of a pseudo-terminal, which only
// its index identifies.
struct channel_end {
	pid_t process; // as /proc numbers it
	int fd;
	bool is_terminal, reads, writes;
	uint64_t device, number;
};

typedef VECTOR(struct channel_end) channel_ends;

static void add_end(channel_ends *ends, pid_t process, int folder_fd, const char *name)
{
	// Asking a network file system could block, so we settle for what is cached.
	struct statx st;
	if (statx(folder_fd, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &st) < 0)
		return;
	bool is_device = S_ISCHR(st.stx_mode);
	bool is_master = is_device && makedev(st.stx_rdev_major, st.stx_rdev_minor) == PTMX_DEVICE;
	struct channel_end end = { .process = process, .fd = (int)strtol(name, NULL, 10) };
	AUTO_BUFFER struct buffer info = { 0 };
	if (is_master || S_ISFIFO(st.stx_mode))
		file_read(&info, "/proc/%d/fdinfo/%d", process, end.fd);

	if (is_master) {
		end.is_terminal = end.reads = true;
		end.number = proc_number_after(buffer_text(&info), "tty-index:", 10, UINT64_MAX);
	} else if (is_device && st.stx_rdev_major == UNIX98_PTY_SLAVE_MAJOR) {
		end.is_terminal = end.writes = true;
		end.number = st.stx_rdev_minor;
	} else if (S_ISFIFO(st.stx_mode)) {
		uint64_t mode =
			proc_number_after(buffer_text(&info), "flags:", 8, O_RDWR) & O_ACCMODE;
		end.reads = mode != O_WRONLY;
		end.writes = mode != O_RDONLY;
		end.device = makedev(st.stx_dev_major, st.stx_dev_minor);
		end.number = st.stx_ino;
	} else {
		return;
	}
	vector_push(ends, end);
}

static void add_ends_of(channel_ends *ends, pid_t process)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fd", process);
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		add_end(ends, process, dirfd(folder), entry->d_name);
	closedir(folder);
}

static void add_readers_of(const channel_ends *ends, const struct channel_end *written,
			   struct id_list *found)
{
	vector_for_each(end, ends) {
		if (end->reads && end->is_terminal == written->is_terminal &&
		    end->device == written->device && end->number == written->number &&
		    !id_list_holds(found, end->process))
			vector_push(found, end->process);
	}
}

// We write to the standard streams, and to what we have opened, which is closed on exec. Another
// descriptor that we inherited may lead anywhere, such as to the target's input.
static bool is_our_output(const struct channel_end *end)
{
	return end->fd == STDOUT_FILENO || end->fd == STDERR_FILENO ||
	       fcntl(end->fd, F_GETFD) == FD_CLOEXEC;
}

// A reader passes our output on through its standard output, or to a terminal, as tmux does.
struct id_list readers_find(void)
{
	channel_ends ends = { 0 };
	AUTO(id_list_free) struct id_list processes = proc_all_numbers();
	vector_for_each(process, &processes)
		add_ends_of(&ends, *process);
	struct id_list found = { 0 };
	vector_push(&found, proc_number(getpid()));
	for (size_t i = 0; i < found.count; i++) {
		vector_for_each(end, &ends) {
			if (end->process == found.items[i] && end->writes &&
			    (i ? end->fd == STDOUT_FILENO || end->is_terminal : is_our_output(end)))
				add_readers_of(&ends, end, &found);
		}
	}
	vector_free(&ends);

	struct id_list readers = { 0 };
	for (size_t i = 1; i < found.count; i++) {
		pid_t pid = proc_pid_of_number(found.items[i]);
		if (pid)
			vector_push(&readers, pid);
	}
	id_list_free(&found);
	return readers;
}
