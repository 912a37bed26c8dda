// waits MODE: says when its only thread begins a wait, and says "ok" after the last.
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../cases/burn.h"

static void await_line(void)
{
	char byte;
	CHECK(write(1, "ready\n", 6) == 6 && read(0, &byte, 1) == 1);
}

int main(int argc, char **argv)
{
	static char bytes[1 << 20];
	int ends[2];
	CHECK(argc == 2 && pipe(ends) == 0);
	dprintf(1, "%d\n", getpid());
	while (!strcmp(argv[1], "reads"))
		await_line();
	// No interrupt ends this wait, like one for a disk.
	if (!strcmp(argv[1], "sleeps")) {
		if (!syscall(SYS_clone, CLONE_VFORK | CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0)) {
			await_line();
			_exit(0);
		}
		await_line();
	}
	if (!strcmp(argv[1], "writes"))
		CHECK(write(1, "ready\n", 6) == 6 && write(ends[1], bytes, sizeof(bytes)) > 0);
	puts("ok");
}
