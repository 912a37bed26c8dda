// For each line with a number, calls leaf() that often inside chosen(), and once outside it. Other
// threads wait in various ways meanwhile, and with an argument one works and checks its results.
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "../../cases/burn.h"

static volatile long sum, is_done;
static sem_t finished;
static int ends[2];

static KEEP void leaf(void)
{
	sum++;
}

static KEEP void chosen(long count)
{
	while (count--)
		leaf();
	sum += 0;
}

static KEEP long fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static KEEP void *work(void *unused)
{
	while (!is_done)
		CHECK(fibonacci(15) == 610);
	return unused;
}

static KEEP void *await(void *unused)
{
	CHECK(sem_wait(&finished) == 0);
	return unused;
}

static KEEP void *watch(void *unused)
{
	CHECK(poll(&(struct pollfd){ ends[0], POLLIN }, 1, 1000000) == 1);
	return unused;
}

// The child of a vfork waits for an empty line.
static KEEP void borrow(void)
{
	char byte;
	// NOLINTBEGIN(clang-analyzer-*)
	if (!vfork())
		_exit(write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 1);
	// NOLINTEND(clang-analyzer-*)
}

int main(int argc, __attribute__((unused)) char **argv)
{
	void *(*const jobs[])(void *) = { await, watch, work };
	pthread_t threads[3];
	int count = argc > 1 ? 3 : 2;
	CHECK(sem_init(&finished, 0, 0) == 0 && pipe(ends) == 0);
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, jobs[i], NULL) == 0);
	setlinebuf(stdout);
	printf("%d\n", getpid());
	for (char line[32]; puts("ready") && fgets(line, sizeof(line), stdin);) {
		if (line[0] == 'v')
			borrow();
		chosen(strtol(line, NULL, 10));
		leaf();
	}
	is_done = 1;
	sem_post(&finished);
	close(ends[1]);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", sum);
}
