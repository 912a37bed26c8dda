// mix KIND:THREADS:AMOUNT...: runs all these threads side by side, and prints as JSON what the
// kernel says of their time. It says "ready" first, and starts at a byte or the end of its input.
// After the figures it waits for the end of its input.
//
// | Kind      | Each thread                                                |
// | spin      | computes for AMOUNT ms                                     |
// | kernel    | reads /dev/zero for AMOUNT ms                              |
// | deep      | does the same under 160 KB of stack                        |
// | very_deep | computes for AMOUNT ms under 10,000 frames                 |
// | uring     | has an io_uring worker read /dev/zero AMOUNT times         |
// | forks     | runs AMOUNT processes in turn, which compute for 5 ms each |
// | brief     | runs AMOUNT threads in turn, which compute for 0.2 ms each |
// | sleeps    | sleeps AMOUNT times for 10 ms                              |
// | idle      | starts before "ready", and sleeps until the process ends   |
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clocks.h"

#define MOST_THREADS 1000

struct part {
	const char *name;
	void (*run)(long amount);
	long amount;
	_Atomic int64_t cpu_ns, asleep_ns; // of its threads
};

static char zeroes[1 << 20];

static int64_t off_cpu_ns(void)
{
	return wall_ns() - read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static KEEP void spin(long ms)
{
	BURN_MS(ms);
}

static KEEP void kernel(long ms)
{
	int fd = open("/dev/zero", O_RDONLY);
	FOR_CPU_MS(ms, CHECK(read(fd, zeroes, sizeof(zeroes)) > 0));
	close(fd);
}

static KEEP void deep(long ms)
{
	char room[160 << 10];
	memset(room, 1, sizeof(room));
	__asm__ volatile("" : : "r"(room) : "memory");
	kernel(ms);
}

static KEEP void descend(int depth, long ms)
{
	if (depth)
		descend(depth - 1, ms);
	else
		spin(ms);
}

static KEEP void very_deep(long ms)
{
	descend(10000, ms);
}

static KEEP void uring(long reads)
{
	struct io_uring_params ring = { 0 };
	int zero = open("/dev/zero", O_RDONLY), fd = (int)syscall(SYS_io_uring_setup, 1, &ring);
	if (fd < 0)
		exit(77);
	int access = PROT_READ | PROT_WRITE;
	char *queues = mmap(NULL, 4096, access, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, 4096, access, MAP_SHARED, fd, IORING_OFF_SQES);
	CHECK(queues != MAP_FAILED && entry != MAP_FAILED);
	_Atomic unsigned *submitted = (void *)(queues + ring.sq_off.tail);
	_Atomic unsigned *completed = (void *)(queues + ring.cq_off.tail);
	_Atomic unsigned *consumed = (void *)(queues + ring.cq_off.head);
	size_t size = 16 << 20;
	void *buffer = mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (long i = 0; i < reads; i++) {
		*entry = (struct io_uring_sqe){ IORING_OP_READ, IOSQE_ASYNC, .fd = zero,
						.addr = (uintptr_t)buffer, .len = size };
		++*submitted;
		for (int count = 1; *completed == *consumed; count = 0)
			syscall(SYS_io_uring_enter, fd, count, 1, IORING_ENTER_GETEVENTS, NULL, 0);
		++*consumed;
	}
}

static KEEP void forks(long count)
{
	while (count--) {
		pid_t child = fork();
		if (!child) {
			spin(5);
			_exit(0);
		}
		CHECK(waitpid(child, NULL, 0) == child);
	}
}

static KEEP void *moment(void *unused)
{
	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < 200000) {
		for (volatile int i = 0; i < 5000; i++)
			continue;
	}
	return unused;
}

static KEEP void brief(long count)
{
	for (pthread_t thread; count--; pthread_join(thread, NULL))
		CHECK(pthread_create(&thread, NULL, moment, NULL) == 0);
}

static KEEP void sleeps(long count)
{
	while (count--)
		usleep(10000);
}

static KEEP void *idle(void *unused)
{
	pause();
	return unused;
}

static void *run_part(void *argument)
{
	struct part *part = argument;
	int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
	int64_t asleep_ns = unqueued_ns(schedstat, off_cpu_ns);
	part->run(part->amount);
	part->asleep_ns += unqueued_ns(schedstat, off_cpu_ns) - asleep_ns;
	part->cpu_ns += read_clock(CLOCK_THREAD_CPUTIME_ID);
	close(schedstat);
	return NULL;
}

static int64_t cpu_ns(void)
{
	struct rusage children;
	getrusage(RUSAGE_CHILDREN, &children);
	return read_clock(CLOCK_PROCESS_CPUTIME_ID) +
	       (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000000LL +
	       (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000LL;
}

// Returns how many threads the arguments ask for of this kind.
static long find_part(char **argv, const char *name, long *ret_amount)
{
	for (size_t size = strlen(name); *argv; argv++) {
		char *rest = *argv + size;
		if (strncmp(*argv, name, size) != 0 || *rest != ':')
			continue;
		long threads = strtol(rest + 1, &rest, 10);
		*ret_amount = strtol(rest + (*rest == ':'), NULL, 10);
		return threads;
	}
	return 0;
}

static void start_crowd(char **argv)
{
	long unused;
	pthread_t thread;
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	for (long left = find_part(argv, "idle", &unused); left; left--)
		CHECK(pthread_create(&thread, &small, idle, NULL) == 0);
}

#define PART(name)          \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static struct part parts[] = { PART(spin),  PART(kernel), PART(deep),  PART(very_deep),
				       PART(uring), PART(forks),  PART(brief), PART(sleeps) };
	struct part *parts_end = parts + sizeof(parts) / sizeof(*parts);
	static pthread_t threads[MOST_THREADS];
	size_t count = 0;
	CHECK(argc > 1);
	start_crowd(argv);
	setlinebuf(stdout);
	puts("ready");
	getchar();

	int64_t before_ns = cpu_ns();
	for (struct part *part = parts; part < parts_end; part++) {
		for (long left = find_part(argv, part->name, &part->amount); left; left--)
			CHECK(count < MOST_THREADS &&
			      pthread_create(&threads[count++], NULL, run_part, part) == 0);
	}
	while (count)
		pthread_join(threads[--count], NULL);
	printf("{\"before_ns\": %ld, \"cpu_ns\": %ld", (long)before_ns, (long)cpu_ns());
	for (struct part *part = parts; part < parts_end; part++)
		printf(", \"%s\": {\"cpu_ns\": %ld, \"asleep_ns\": %ld}", part->name,
		       (long)part->cpu_ns, (long)part->asleep_ns);
	puts("}");
	while (getchar() != EOF)
		continue;
}
