#include "target/procfs/descriptor.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "target/procfs/proc.h"

#define PTY_SLAVE_MAJORS 8

// The caller frees it.
static char *link_of(struct descriptor descriptor)
{
	return xasprintf("/proc/%d/fd/%d", proc_number(descriptor.tid), descriptor.fd);
}

bool descriptor_find(pid_t tid, const char *path, bool (*visit)(void *context, pid_t tid, int fd),
		     void *context)
{
	AUTO_FREE char *folder = xasprintf("/proc/%d/fd", proc_number(tid));
	DIR *dir = opendir(folder);
	if (!dir)
		return false;
	bool found = false;
	for (const struct dirent *entry; !found && (entry = readdir(dir));) {
		char text[PATH_MAX] = "";
		if (readlinkat(dirfd(dir), entry->d_name, text, sizeof(text) - 1) < 0)
			continue;
		AUTO_FREE char *target = proc_plain_path(text);
		int fd = (int)strtol(entry->d_name, NULL, 10);
		found = string_equal(target, path) && visit(context, tid, fd);
	}
	closedir(dir);
	return found;
}

struct stat descriptor_stat(struct descriptor descriptor)
{
	AUTO_FREE char *link = link_of(descriptor);
	struct stat st;
	return stat(link, &st) == 0 ? st : (struct stat){ 0 };
}

// pidfd_getfd() needs Linux 5.6, and containers often deny it.
static int duplicate(struct descriptor descriptor)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, descriptor.pid, 0);
	return (int)syscall(SYS_pidfd_getfd, process, descriptor.fd, 0);
}

// Only a socket is duplicated: closing a copy of another descriptor could flush a file.
bool descriptor_socket_option(struct descriptor descriptor, int name, void *out, socklen_t size)
{
	AUTO_CLOSE int fd =
		S_ISSOCK(descriptor_stat(descriptor).st_mode) ? duplicate(descriptor) : -1;
	return getsockopt(fd, SOL_SOCKET, name, out, &size) == 0;
}

// Whether the socket is in /proc/net/`table`. `format` scans the inode from one of its lines.
static bool is_listed(struct descriptor descriptor, const char *table, const char *format)
{
	char wanted[24], inode[24];
	snprintf(wanted, sizeof(wanted), "%ju", (uintmax_t)descriptor_stat(descriptor).st_ino);
	AUTO_FREE char *text = file_text("/proc/%d/net/%s", proc_number(descriptor.tid), table);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, format, inode) == 1 && string_equal(inode, wanted))
			return true;
	}
	return false;
}

bool descriptor_is_stream_socket(struct descriptor descriptor)
{
	static const char tcp_line[] = "%*s %*s %*s %*s %*s %*s %*s %*s %*s %23s";
	int type;
	if (descriptor_socket_option(descriptor, SO_TYPE, &type, sizeof(type)))
		return type == SOCK_STREAM;
	return is_listed(descriptor, "unix", "%*s %*s %*s %*s 0001 %*s %23s") ||
	       is_listed(descriptor, "tcp", tcp_line) || is_listed(descriptor, "tcp6", tcp_line);
}

uint64_t descriptor_socket_timeout_ns(struct descriptor descriptor, int name)
{
	struct timeval timeout;
	if (!descriptor_socket_option(descriptor, name, &timeout, sizeof(timeout)))
		return 0;
	return MIN(timeout.tv_sec, INT32_MAX) * NS_PER_S + timeout.tv_usec * NS_PER_US;
}

bool descriptor_terminal_modes(struct descriptor descriptor, struct termios *ret)
{
	struct stat st = descriptor_stat(descriptor);
	if (!S_ISCHR(st.st_mode))
		return false;
	AUTO_CLOSE int fd = duplicate(descriptor);
	// Only a pty is reopened: opening any other device could have side effects.
	if (fd < 0 && major(st.st_rdev) - UNIX98_PTY_SLAVE_MAJOR < PTY_SLAVE_MAJORS) {
		AUTO_FREE char *link = link_of(descriptor);
		fd = open(link, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	}
	return tcgetattr(fd, ret) == 0;
}
