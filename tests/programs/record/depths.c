// Runs deep down a stack, or waits, in the way that its argument names.
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

static KEEP void left_spin(void)
{
	BURN_MS(1);
}

static KEEP void right_spin(void)
{
	BURN_MS(1);
}

static KEEP void shallow_spin(void)
{
	BURN_MS(2);
}

static KEEP void bottom_spin(void)
{
	BURN_MS(200);
}

static KEEP void descend(int depth, void (*bottom)(void))
{
	volatile char room[40];
	room[0] = 0;
	if (depth > 1)
		descend(depth - 1, bottom);
	else
		bottom();
}

static KEEP void left(void)
{
	descend(2000, left_spin);
}

static KEEP void right(void)
{
	descend(2000, right_spin);
}

static KEEP void turns(void)
{
	for (int round = 0; round < 200; round++) {
		left();
		right();
		shallow_spin();
	}
}

// A stop this deep is slow, so stops are far apart.
static KEEP void long_spin(void)
{
	for (int round = 0; round < 5; round++)
		bottom_spin();
}

static KEEP void very_deep(void)
{
	descend(66000, long_spin);
}

static KEEP void thread_spin(void)
{
	BURN_MS(60);
}

static KEEP void *deep_thread(void *unused)
{
	descend(66000, thread_spin);
	return unused;
}

static KEEP void deep_threads(void)
{
	for (int round = 0; round < 12; round++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, deep_thread, NULL) == 0);
		CHECK(pthread_join(thread, NULL) == 0);
	}
}

static KEEP void *sparse_thread(void *unused)
{
	volatile char untouched[30000];
	untouched[0] = 0;
	for (int round = 0; round < 10; round++)
		left_spin();
	return unused;
}

static KEEP void sparse(void)
{
	for (int round = 0; round < 40; round++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, sparse_thread, NULL) == 0);
		pthread_join(thread, NULL);
	}
}

static KEEP void work(void)
{
	BURN_MS(50);
}

static KEEP void doze(void)
{
	usleep(100000);
}

// Its frame is found through the frame pointer, which /proc does not show for a waiting thread.
static KEEP void block(int fd, size_t size)
{
	char bytes[size];
	CHECK(read(fd, bytes, size) == 1);
}

static KEEP void phases(void)
{
	int requests[2], replies[2];
	char byte = 0;
	CHECK(pipe(requests) == 0 && pipe(replies) == 0);
	if (!fork()) {
		close(requests[1]);
		while (read(requests[0], &byte, 1) == 1 && poll(NULL, 0, 150) == 0)
			CHECK(write(replies[1], &byte, 1) == 1);
		_exit(0);
	}
	for (int round = 0; round < 8; round++) {
		work();
		doze();
		CHECK(write(requests[1], &byte, 1) == 1);
		block(replies[0], 16);
	}
}

static KEEP void bursts(void)
{
	struct epoll_event event;
	int poller = epoll_create1(0);
	for (int round = 0; round < 300; round++) {
		left_spin();
		CHECK(epoll_wait(poller, &event, 1, 1) == 0);
	}
}

static KEEP void *idle_thread(void *unused)
{
	pause();
	return unused;
}

static KEEP void many_threads(void)
{
	for (int i = 0; i < 1000; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, idle_thread, NULL) == 0);
	}
	for (int round = 0; round < 6; round++)
		bottom_spin();
}

// Only the last child works, so it shows whether sonde has run out of descriptors by then.
static KEEP void many_children(void)
{
	for (int left = 10000, status; left--;) {
		pid_t child = fork();
		if (!child && !left)
			bottom_spin();
		if (!child)
			_exit(0);
		CHECK(child > 0);
		while (left % 100 == 0 && wait(&status) > 0)
			CHECK(status == 0);
	}
}

#define MODE(name)                               \
	if (argc > 1 && !strcmp(argv[1], #name)) \
	name()

int main(int argc, char **argv)
{
	MODE(turns);
	MODE(very_deep);
	MODE(deep_threads);
	MODE(sparse);
	MODE(phases);
	MODE(bursts);
	MODE(many_threads);
	MODE(many_children);
}
