// shares split|phases THREADS UNIT_MS ROUNDS: spends its time in known proportions.
//
// `split` works 3:1 in two functions. `phases` works, sleeps and blocks on a read, 1:2:3. A busy
// machine stretches waits, so it prints how long each part really took, without time in the queue
// for a CPU. Each thread first reads a byte of standard input, if there is one.
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "clocks.h"

#define MOST_THREADS 64

static long unit_ms, rounds;
static _Atomic int64_t spent_ns[3];

static KEEP void major(void)
{
	BURN_MS(3 * unit_ms);
}

static KEEP void minor(void)
{
	BURN_MS(unit_ms);
}

static void await_start(void)
{
	char byte;
	CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}

static KEEP void *split(void *unused)
{
	await_start();
	for (long round = 0; round < rounds; round++) {
		major();
		minor();
	}
	return unused;
}

static KEEP void work(void)
{
	BURN_MS(unit_ms);
}

static KEEP void doze(void)
{
	usleep(2000 * unit_ms);
}

static KEEP void block(int timer)
{
	uint64_t expiries;
	struct itimerspec delay = { .it_value.tv_nsec = 3000000 * unit_ms };
	CHECK(timerfd_settime(timer, 0, &delay, NULL) == 0 && read(timer, &expiries, 8) == 8);
}

static KEEP void *phases(void *unused)
{
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
	await_start();
	for (long round = 0; round < rounds; round++) {
		int64_t cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
		work();
		spent_ns[0] += read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
		int64_t start_ns = unqueued_ns(schedstat, wall_ns);
		doze();
		int64_t middle_ns = unqueued_ns(schedstat, wall_ns);
		block(timer);
		spent_ns[1] += middle_ns - start_ns;
		spent_ns[2] += unqueued_ns(schedstat, wall_ns) - middle_ns;
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[MOST_THREADS];
	CHECK(argc == 5);
	void *(*mode)(void *) = strcmp(argv[1], "split") == 0 ? split : phases;
	long count = strtol(argv[2], NULL, 10);
	unit_ms = strtol(argv[3], NULL, 10);
	rounds = strtol(argv[4], NULL, 10);
	CHECK(count <= MOST_THREADS);
	for (long i = 1; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, mode, NULL) == 0);
	mode(NULL);
	for (long i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld %ld %ld\n", (long)spent_ns[0], (long)spent_ns[1], (long)spent_ns[2]);
}
