// Works on a deep stack between io_uring calls that submit and wait, and prints how many of the
// waits ended early. With an argument, an io_uring worker waits for standard input instead: a
// "named" one, or an "unnamed" one. It exits with 77 if there is no io_uring.
#include <fcntl.h>
#include <glob.h>
#include <linux/io_uring.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../cases/burn.h"

static int fd;
static struct io_uring_sqe *entry;
static struct io_uring_cqe *completion;
static _Atomic unsigned int *submitted, *taken, *completed;

static void make_ring(void)
{
	struct io_uring_params params = { 0 };
	int rights = PROT_READ | PROT_WRITE;
	fd = (int)syscall(SYS_io_uring_setup, 8, &params);
	if (fd < 0)
		exit(77);
	char *ring = mmap(NULL, 4096, rights, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	entry = mmap(NULL, 4096, rights, MAP_SHARED, fd, IORING_OFF_SQES);
	completion = (void *)(ring + params.cq_off.cqes);
	submitted = (void *)(ring + params.sq_off.tail);
	taken = (void *)(ring + params.cq_off.head);
	completed = (void *)(ring + params.cq_off.tail);
}

static void submit(struct io_uring_sqe request, int wanted)
{
	*entry = request;
	++*submitted;
	CHECK(syscall(SYS_io_uring_enter, fd, 1, wanted, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
}

static void await_completion(void)
{
	while (*taken == *completed)
		syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	++*taken;
}

static KEEP int serve(char *deep, size_t size)
{
	struct __kernel_timespec pause = { 0, 300000 };
	int early = 0;
	memset(deep, 1, size);
	for (int round = 0; round < 600; round++) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
		submit((struct io_uring_sqe){ .opcode = IORING_OP_TIMEOUT,
					      .addr = (uintptr_t)&pause,
					      .len = 1 },
		       1);
		early += *taken == *completed;
		await_completion();
	}
	return early;
}

// A worker has its creator's name until it first runs, which can take long on a busy machine.
static void take_workers_name(void)
{
	glob_t names;
	CHECK(glob("/proc/self/task/*/comm", 0, NULL, &names) == 0);
	usleep(20000);
	for (size_t i = 0; i < names.gl_pathc; i++) {
		int name = open(names.gl_pathv[i], O_WRONLY);
		CHECK(dprintf(name, "deep_ring") > 0 && close(name) == 0);
	}
	globfree(&names);
}

// A splice always goes to a worker.
static int splice_input(bool unnamed)
{
	int ends[2];
	CHECK(pipe(ends) == 0);
	submit((struct io_uring_sqe){ .opcode = IORING_OP_SPLICE,
				      .fd = ends[1],
				      .off = -1,
				      .splice_off_in = -1,
				      .len = 100 },
	       0);
	if (unnamed)
		take_workers_name();
	dprintf(1, "ready\n");
	await_completion();
	return completion->res;
}

int main(int argc, char **argv)
{
	char deep[100 * 1024];
	make_ring();
	if (argc > 1 && *argv[1])
		printf("%d bytes\n", splice_input(strcmp(argv[1], "unnamed") == 0));
	else
		printf("%d early\n", serve(deep, sizeof(deep)));
}
