// sandboxed MODE: does what a tracer's seccomp filter would break, or hides from a tracer.
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (!strcmp(argv[1], "strict"))
		CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
	if (!strcmp(argv[1], "undumpable"))
		CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	if (!strcmp(argv[1], "untraced") &&
	    syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0))
		return wait(NULL) < 0;
	syscall(SYS_exit, write(1, "ok\n", 3) != 3);
}
