// usage: launch RESULT_FILE COMMAND [ARG...]
// Runs a command and writes "STATUS WALL_NS CPU_NS PEAK_KIB" for it and the children it waited for.
//
// The command's use of CPU and memory is kept out of the launcher's own. So with one launcher
// around a profiler and another around its target, each is measured apart, in the same run.
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

static int fail(const char *what)
{
	perror(what);
	return 127;
}

static int measure(const char *result_path, char **command)
{
	uint64_t start_ns = now_ns();
	pid_t child = fork();
	if (child == 0) {
		execvp(command[0], command);
		_exit(fail(command[0]));
	}
	int status;
	struct rusage usage;
	if (child < 0 || wait4(child, &status, 0, &usage) < 0)
		return fail(command[0]);
	uint64_t wall_ns = now_ns() - start_ns;

	FILE *result = fopen(result_path, "w");
	if (!result)
		return fail(result_path);
	fprintf(result, "%d %lu %lu %ld\n",
		WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), wall_ns,
		timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime), usage.ru_maxrss);
	return fclose(result) ? fail(result_path) : 0;
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		fputs("usage: launch RESULT_FILE COMMAND [ARG...]\n", stderr);
		return 2;
	}
	// The kernel does not add a child's usage to that of a parent that ignores SIGCHLD.
	signal(SIGCHLD, SIG_IGN);
	pid_t child = fork();
	if (child < 0)
		return fail("fork");
	if (child == 0) {
		signal(SIGCHLD, SIG_DFL);
		return measure(argv[1], argv + 2);
	}
	wait(NULL); // ends with ECHILD once the child is gone
	return 0;
}
