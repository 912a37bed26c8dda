// Waits while its children exit and another thread works. Untraced, no wait is interrupted.
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

static void *work(void *unused)
{
	BURN_MS(100000);
	return unused;
}

int main(void)
{
	struct epoll_event event;
	pthread_t thread;
	int poller = epoll_create1(0), interrupted = 0;
	CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
	for (int round = 0; round < 40; round++) {
		if (!fork())
			_exit(usleep(3000));
		interrupted += epoll_wait(poller, &event, 1, 8) != 0;
		wait(NULL);
	}
	printf("interrupted %d\n", interrupted);
}
