// Threads and processes in numbers, in the way that its argument names. Each mode says "ready",
// waits for a line, and works until it is done. A second argument sets `work_ms`.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

#define PAGES 64

static pthread_barrier_t gate;
static pthread_t threads[1000];
static int thread_count;
static atomic_bool is_told;
static long work_ms = 100;

static void wait_for_word(void)
{
	char line[16];
	puts("ready");
	fflush(stdout);
	CHECK(fgets(line, sizeof(line), stdin));
	is_told = true;
}

static void start(void *(*run)(void *), const char *argument)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	CHECK(pthread_create(&threads[thread_count++], &small, run, (void *)argument) == 0);
}

static void join_all(void)
{
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
}

static void start_and_release(int count, void *(*run)(void *))
{
	pthread_barrier_init(&gate, NULL, count + 1);
	for (int i = 0; i < count; i++)
		start(run, i ? "second" : "first");
	wait_for_word();
	pthread_barrier_wait(&gate);
	join_all();
}

static KEEP void *burn(void *name)
{
	prctl(PR_SET_NAME, name);
	pthread_barrier_wait(&gate);
	BURN_MS(work_ms);
	return NULL;
}

static KEEP void pair(void)
{
	start_and_release(2, burn);
}

// Exactly one page fault for each page.
static KEEP void touch(int pages)
{
	size_t page = getpagesize();
	volatile char *memory =
		mmap(NULL, pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(memory != MAP_FAILED);
	madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
	for (int i = 0; i < pages; i++)
		memory[i * page] = 1;
	munmap((void *)memory, pages * page);
}

static KEEP void *touch_once(void *unused __attribute__((unused)))
{
	pthread_barrier_wait(&gate);
	touch(1);
	return NULL;
}

static KEEP void thousand(void)
{
	start_and_release(1000, touch_once);
}

static KEEP void faults(void)
{
	wait_for_word();
	touch(100 * PAGES);
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static KEEP void *touch_in_turn(void *unused __attribute__((unused)))
{
	pthread_mutex_lock(&turn);
	touch(4);
	usleep(500);
	pthread_mutex_unlock(&turn);
	return NULL;
}

static KEEP void *breed(void *unused __attribute__((unused)))
{
	while (!is_told && thread_count < 400) {
		start(touch_in_turn, NULL);
		usleep(100);
	}
	return NULL;
}

// Starts threads as fast as an attach goes. They work only later. It prints how many there were.
static KEEP void growing(void)
{
	pthread_t breeder;
	pthread_mutex_lock(&turn);
	while (thread_count < 50)
		start(touch_in_turn, NULL);
	CHECK(pthread_create(&breeder, NULL, breed, NULL) == 0);
	wait_for_word();
	pthread_join(breeder, NULL);
	pthread_mutex_unlock(&turn);
	join_all();
	printf("%d\n", thread_count);
}

static int leave(void *unused __attribute__((unused)))
{
	return 0;
}

// Processes that share their memory are the quickest to make.
static KEEP void forks(void)
{
	static _Alignas(16) char stack[16 << 10];
	wait_for_word();
	for (int i = 0; i < 10000; i++) {
		pid_t child = clone(leave, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
		CHECK(waitpid(child, NULL, 0) == child);
	}
	BURN_MS(30);
}

static KEEP void family(void)
{
	wait_for_word();
	if (fork() == 0) {
		prctl(PR_SET_NAME, "child");
		BURN_MS(work_ms);
		_exit(0);
	}
	BURN_MS(work_ms);
	wait(NULL);
}

static const struct mode {
	const char *name;
	void (*run)(void);
} modes[] = {
	{ "pair", pair },	{ "thousand", thousand }, { "faults", faults },
	{ "growing", growing }, { "forks", forks },	  { "family", family },
};

int main(int argc, char **argv)
{
	if (argc > 2)
		work_ms = strtol(argv[2], NULL, 10);
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++) {
		if (argc > 1 && strcmp(argv[1], modes[i].name) == 0)
			modes[i].run();
	}
	return 0;
}
