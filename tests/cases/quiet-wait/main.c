#include "../burn.h"
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static KEEP void worker_spin(void)
{
	BURN_MS(400);
}

static KEEP void worker_job(void)
{
	worker_spin();
}

static KEEP void *worker_thread(void *unused)
{
	worker_job();
	return unused;
}

int main(void)
{
	struct epoll_event event;
	pthread_t thread;
	int poller = epoll_create1(0);
	CHECK(poller >= 0);

	/* SIGCHLD is ignored by default, so this exit wakes nobody. */
	pid_t child = fork();
	CHECK(child >= 0);
	if (child == 0) {
		usleep(150000);
		_exit(0);
	}

	CHECK(pthread_create(&thread, NULL, worker_thread, NULL) == 0);
	if (epoll_wait(poller, &event, 1, 400) == 0)
		puts("epoll_wait timed out");
	else
		printf("epoll_wait failed: %s\n", strerror(errno));
	pthread_join(thread, NULL);
	waitpid(child, NULL, 0);
	return 0;
}
