// steady MODE: keeps running while a test attaches, detaches or kills its tracer.
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

static pthread_t main_thread;
static _Atomic bool is_over;
static int ends[2];

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

static pthread_t spawn(void *(*body)(void *))
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
	return thread;
}

static void *nothing(void *unused)
{
	return unused;
}

static void *start_threads(void *unused)
{
	while (!is_over)
		pthread_join(spawn(nothing), NULL);
	return unused;
}

// Its stack is too deep for a perf sample.
static void *start_children(void *unused)
{
	volatile char room[100000];
	for (int status; !is_over;) {
		FOR_CPU_MS(1, room[0] = 0);
		pid_t child = fork();
		if (!child)
			_exit(room[0]);
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	}
	return unused;
}

// Answers each line of its input. It can end only if none of its tasks is stopped.
static void churn(void)
{
	pthread_t threads[] = { spawn(start_threads), spawn(start_children) };
	char line[16];
	do
		say("ready");
	while (fgets(line, sizeof(line), stdin));
	is_over = true;
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	say("done");
}

// The signal is ignored, so only a traced thread is woken by it.
static void *disturb(void *unused)
{
	usleep(5000);
	pthread_kill(main_thread, SIGWINCH);
	return unused;
}

static void late_signal(void)
{
	struct epoll_event event;
	struct timespec start, end;
	usleep(450000);
	spawn(disturb);
	clock_gettime(CLOCK_MONOTONIC, &start);
	CHECK(epoll_wait(epoll_create1(0), &event, 1, 200) == 0);
	clock_gettime(CLOCK_MONOTONIC, &end);
	long waited_ms =
		(end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000;
	say(waited_ms >= 199 ? "on time" : "early");
}

static void *send_on_demand(void *unused)
{
	usleep(50000);
	disturb(NULL);
	usleep(200000);
	say("ready");
	CHECK(getchar() == '\n' && write(ends[1], "hello", 5) == 5);
	return unused;
}

static void receive(void)
{
	char text[16] = "";
	struct timeval timeout = { .tv_sec = 50 };
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	spawn(send_on_demand);
	CHECK(recv(ends[0], text, sizeof(text) - 1, 0) == 5);
	say(text);
}

static void *exec_on_demand(void *unused)
{
	say("ready");
	CHECK(getchar() == '\n');
	execl("/bin/cat", "cat", NULL);
	return unused;
}

static void replace(void)
{
	pthread_join(spawn(exec_on_demand), NULL);
}

static void *read_slowly(void *unused)
{
	char bytes[4096];
	while (read(ends[0], bytes, sizeof(bytes)) > 0)
		usleep(5000);
	return unused;
}

// One write that takes most of a second, or blocks for ever if nothing reads it.
static void write_stalled(void)
{
	static char block[150 * 4096];
	CHECK(ends[1] || pipe(ends) == 0);
	say("ready");
	say(write(ends[1], block, sizeof(block)) == sizeof(block) ? "whole" : "short");
}

static void write_slowly(void)
{
	CHECK(pipe(ends) == 0);
	spawn(read_slowly);
	write_stalled();
}

#define MODE(name)                               \
	if (argc > 1 && !strcmp(argv[1], #name)) \
	name()

int main(int argc, char **argv)
{
	main_thread = pthread_self();
	MODE(churn);
	MODE(late_signal);
	MODE(receive);
	MODE(replace);
	MODE(write_slowly);
	MODE(write_stalled);
}
