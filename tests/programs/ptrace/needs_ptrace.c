// needs_ptrace MODE: uses ptrace on itself in one of the usual ways, and says whether it could.
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

// As <sys/ptrace.h> has them. Without libc's wrapper, no symbol gives the program away.
enum {
	TRACEME = 0,
	ATTACH = 16,
	DETACH = 17
};

static _Atomic pid_t sleeper;

static void report(long result)
{
	dprintf(1, "%s\n", result < 0 ? strerror(errno) : "ok");
}

static void *sleep_forever(void *unused)
{
	for (sleeper = gettid();; pause())
		continue;
	return unused;
}

static void attach_from_child(long flags)
{
	pid_t targets[] = { getpid(), sleeper };
	int ends[2];
	char go;
	CHECK(pipe(ends) == 0);
	pid_t child = (pid_t)syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
	if (!child) {
		CHECK(read(ends[0], &go, 1) == 1);
		for (int i = 0; i < 2; i++) {
			report(syscall(SYS_ptrace, ATTACH, targets[i], 0, 0));
			waitpid(targets[i], NULL, __WALL);
			syscall(SYS_ptrace, DETACH, targets[i], 0, 0);
		}
		_exit(0);
	}
	prctl(PR_SET_PTRACER, child);
	CHECK(write(ends[1], "", 1) == 1 && waitpid(child, NULL, 0) == child);
}

static void on_crash(int number)
{
	attach_from_child(CLONE_UNTRACED);
	_exit(number != SIGSEGV);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	CHECK(argc == 2 && pthread_create(&thread, NULL, sleep_forever, NULL) == 0);
	while (!sleeper)
		sched_yield();
	if (!strcmp(argv[1], "traceme") && !fork())
		report(syscall(SYS_ptrace, TRACEME, 0, 0, 0));
	if (!strcmp(argv[1], "child"))
		attach_from_child(0);
	if (!strcmp(argv[1], "crash") &&
	    sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_crash }, NULL) == 0)
		*(volatile int *)argv[argc] = 0;
	if (!strcmp(argv[1], "precaution"))
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	wait(NULL);
}
