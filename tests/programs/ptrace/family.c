// Starts, stops, kills and replaces tasks in the ways that trip a tracer up.
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

static void job_control(void)
{
	int status, ends[2];
	CHECK(pipe(ends) == 0);
	pid_t child = fork();
	if (!child) {
		raise(SIGSTOP);
		_exit(read(ends[0], &status, 1) == 1 ? 7 : 1);
	}
	CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	CHECK(write(ends[1], "", 1) == 1);
	usleep(30000);
	printf("stays stopped: %d\n", waitpid(child, &status, WNOHANG) == 0);
	kill(child, SIGCONT);
	CHECK(waitpid(child, &status, 0) == child);
	printf("continues: %d\n", WEXITSTATUS(status));
}

static void run_vfork(void)
{
	static volatile int shared;
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
	if (!vfork()) {
		shared = 1;
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
	int status;
	CHECK(wait(&status) > 0);
	printf("vfork: %d %d\n", shared, status);
}

static void *keep_forking(void *unused)
{
	for (;;) {
		if (!fork())
			_exit(0);
		wait(NULL);
	}
	return unused;
}

static void kill_while_forking(void)
{
	int killed = 0, status;
	for (int round = 0; round < 20; round++) {
		pthread_t thread;
		pid_t child = fork();
		if (!child && pthread_create(&thread, NULL, keep_forking, NULL) == 0)
			keep_forking(NULL);
		usleep(100 * round);
		kill(child, SIGKILL);
		killed += waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL;
	}
	printf("killed: %d\n", killed);
}

static void *replace(void *unused)
{
	usleep(10000);
	execl("/bin/sh", "sh", "-c", "echo replaced; exit 3", NULL);
	return unused;
}

int main(void)
{
	pthread_t thread;
	setvbuf(stdout, NULL, _IONBF, 0);
	job_control();
	run_vfork();
	kill_while_forking();
	CHECK(pthread_create(&thread, NULL, replace, NULL) == 0);
	pthread_exit(NULL);
}
