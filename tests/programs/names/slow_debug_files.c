// Preloaded, it makes opening program.debug wait until there is a file called `finished`, as on a
// file system that does not answer.
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

int openat(int dir_fd, const char *path, int flags, ...)
{
	va_list args;
	va_start(args, flags);
	mode_t mode = va_arg(args, mode_t);
	va_end(args);
	while (strstr(path, "program.debug") && access("finished", F_OK) < 0)
		usleep(1000);
	return (int)syscall(SYS_openat, dir_fd, path, flags, mode);
}

int openat64(int dir_fd, const char *path, int flags, ...) __attribute__((alias("openat")));
