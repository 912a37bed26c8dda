#include "syscall/families.h"

static const struct syscall_family families[] = {
	{ "accept", { "accept4" } },
	{ "access", { "faccessat", "faccessat2" } },
	{ "alarm", { "setitimer" } },
	{ "chmod", { "fchmodat", "fchmodat2" } },
	{ "chown", { "fchownat" } },
	{ "clone", { "clone3" } },
	{ "creat", { "openat" } },
	{ "dup2", { "dup3" } },
	{ "epoll_create", { "epoll_create1" } },
	{ "epoll_wait", { "epoll_pwait", "epoll_pwait2" } },
	{ "eventfd", { "eventfd2" } },
	{ "exec", { "execve", "execveat" } },
	{ "exit", { "exit_group" } },
	{ "faccessat", { "faccessat2" } },
	{ "fork", { "clone", "clone3" } },
	{ "fstat", { "newfstatat" } },
	{ "fstatat", { "newfstatat" } },
	{ "futimesat", { "utimensat" } },
	{ "getdents", { "getdents64" } },
	{ "getpgrp", { "getpgid" } },
	{ "getrlimit", { "prlimit64" } },
	{ "inotify_init", { "inotify_init1" } },
	{ "lchown", { "fchownat" } },
	{ "link", { "linkat" } },
	{ "lstat", { "newfstatat", "statx" } },
	{ "mkdir", { "mkdirat" } },
	{ "mknod", { "mknodat" } },
	{ "nanosleep", { "clock_nanosleep" } },
	{ "open", { "openat", "openat2" } },
	{ "pipe", { "pipe2" } },
	{ "poll", { "ppoll" } },
	{ "posix_fadvise", { "fadvise64" } },
	{ "pread", { "pread64" } },
	{ "prlimit", { "prlimit64" } },
	{ "pselect", { "pselect6" } },
	{ "pwrite", { "pwrite64" } },
	{ "readlink", { "readlinkat" } },
	{ "recv", { "recvfrom" } },
	{ "rename", { "renameat", "renameat2" } },
	{ "renameat", { "renameat2" } },
	{ "rmdir", { "unlinkat" } },
	{ "select", { "pselect6" } },
	{ "send", { "sendto" } },
	{ "setrlimit", { "prlimit64" } },
	{ "sigaction", { "rt_sigaction" } },
	{ "signalfd", { "signalfd4" } },
	{ "sigpending", { "rt_sigpending" } },
	{ "sigprocmask", { "rt_sigprocmask" } },
	{ "sigreturn", { "rt_sigreturn" } },
	{ "sigsuspend", { "rt_sigsuspend" } },
	{ "sigtimedwait", { "rt_sigtimedwait" } },
	{ "stat", { "newfstatat", "statx" } },
	{ "symlink", { "symlinkat" } },
	{ "umount", { "umount2" } },
	{ "unlink", { "unlinkat" } },
	{ "utime", { "utimensat" } },
	{ "utimes", { "utimensat" } },
	{ "vfork", { "clone", "clone3" } },
	{ "wait", { "wait4", "waitid" } },
	{ "waitpid", { "wait4" } },
};

const struct syscall_family *syscall_family(const char *name)
{
	array_for_each(family, families) {
		if (string_equal(family->name, name))
			return family;
	}
	return NULL;
}

const struct syscall_row *syscall_counterpart(const char *i386_name)
{
	static const char *const renamed[][2] = {
		{ "_llseek", "lseek" },
		{ "_newselect", "select" },
		{ "socketcall", "socket" }, // which also stands in for the other socket calls
		{ "ugetrlimit", "getrlimit" },
	};
	array_for_each(pair, renamed) {
		if (string_equal(i386_name, (*pair)[0]))
			return syscall_row_by_name((*pair)[1]);
	}

	// What i386 added to a name when an offset, an id or a time outgrew its type.
	static const char *const suffixes[] = { "", "_time64", "_64", "64", "32", "2" };
	array_for_each(suffix, suffixes) {
		if (!ends_with(i386_name, *suffix))
			continue;
		AUTO_FREE char *stem = xstrndup(i386_name, strlen(i386_name) - strlen(*suffix));
		const struct syscall_family *family = syscall_family(stem);
		const struct syscall_row *row = syscall_row_by_name(stem);
		if (row || family)
			return row ?: syscall_row_by_name(family->calls[0]);
	}
	return NULL;
}
