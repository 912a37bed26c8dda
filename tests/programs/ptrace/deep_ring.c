// Works on a deep stack between calls that submit to a ring and wait. It says how many of the waits
// ended early, and exits with 77 if there is no io_uring.
#include <linux/io_uring.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../cases/burn.h"

static KEEP int serve(char *deep)
{
	struct io_uring_params params = { 0 };
	int fd = (int)syscall(SYS_io_uring_setup, 8, &params), early = 0;
	if (fd < 0 || !deep)
		exit(77);
	int rights = PROT_READ | PROT_WRITE;
	char *ring = mmap(NULL, 4096, rights, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, 4096, rights, MAP_SHARED, fd, IORING_OFF_SQES);
	_Atomic unsigned int *submitted = (void *)(ring + params.sq_off.tail);
	_Atomic unsigned int *taken = (void *)(ring + params.cq_off.head);
	_Atomic unsigned int *completed = (void *)(ring + params.cq_off.tail);
	struct __kernel_timespec pause = { 0, 300000 };
	for (int round = 0; round < 600; round++, ++*taken) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
		*entry = (struct io_uring_sqe){ .opcode = IORING_OP_TIMEOUT,
						.addr = (uintptr_t)&pause,
						.len = 1 };
		++*submitted;
		CHECK(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
		early += *taken == *completed;
		while (*taken == *completed)
			syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	}
	return early;
}

int main(void)
{
	char deep[100 * 1024];
	memset(deep, 1, sizeof(deep));
	printf("%d early\n", serve(deep));
}
