// Preloaded, it hides /proc/PID/task/TID/children, as a kernel without CONFIG_PROC_CHILDREN does.
// It creates the file `hidden` to show that it had something to hide.
#include <errno.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

int open(const char *path, int flags, ...)
{
	va_list args;
	va_start(args, flags);
	mode_t mode = va_arg(args, mode_t);
	va_end(args);
	if (!strstr(path, "/children"))
		return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
	close((int)syscall(SYS_openat, AT_FDCWD, "hidden", O_WRONLY | O_CREAT, 0666));
	errno = ENOENT;
	return -1;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
