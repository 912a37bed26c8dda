// Keeps busy with calls, threads and children while a test does things to sonde. At the end of its
// input it runs a storm of as many processes as its argument says, and prints "done". It cannot get
// that far if any of its tasks is stopped or broken. It takes few instructions, for stepping.
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/burn.h"

#define AT_ONCE 20

static void *nothing(void *unused)
{
	return unused;
}

static void run_thread(void)
{
	static char stack[1 << 18] __attribute__((aligned(4096)));
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, sizeof(stack));
	CHECK(pthread_create(&thread, &attributes, nothing, NULL) == 0);
	pthread_join(thread, NULL);
}

static void run_children(int count)
{
	for (int i = 0; i < count; i++) {
		pid_t child = fork();
		if (!child)
			_exit(7);
		CHECK(child > 0);
	}
	for (int status; count--;)
		CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

// Its stack is too deep for a perf sample.
static __attribute__((noinline)) void work(void)
{
	volatile char room[100000];
	for (size_t i = 0; i < sizeof(room); i += 1000)
		room[i] = 0;
	run_thread();
	run_children(1);
}

int main(int argc, char **argv)
{
	char line[16];
	do {
		CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
		do
			work();
		while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 2) == 0);
	} while (read(STDIN_FILENO, line, sizeof(line)) > 0);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left -= AT_ONCE)
		run_children(AT_ONCE);
	return write(STDOUT_FILENO, "done\n", 5) != 5;
}
