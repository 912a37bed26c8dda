// usage: flood ROUNDS. After a line on its input, it makes calls from a large stack, of the kinds
// that a pause could interrupt, and prints how many ended early. Each round is one long write and
// one wait.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static int ends[2], rounds;
static _Atomic int disturbed;
static char block[1 << 17];

static void fill(char *stack, size_t size)
{
	memset(stack, 1, size);
	__asm__ volatile("" : : "r"(stack) : "memory");
}

static void *write_blocks(void *unused)
{
	char stack[1 << 17];
	fill(stack, sizeof(stack));
	for (int i = 0; i < rounds; i++)
		disturbed += write(ends[1], block, sizeof(block)) != sizeof(block);
	close(ends[1]);
	return unused;
}

static void *wait_briefly(void *unused)
{
	char stack[1 << 17];
	fill(stack, sizeof(stack));
	struct epoll_event event;
	for (int i = 0, poller = epoll_create1(0); i < rounds; i++)
		disturbed += epoll_pwait(poller, &event, 1, 1, NULL) != 0;
	return unused;
}

int main(int argc, char **argv)
{
	static char sink[1 << 15];
	pthread_t writer, waiter;
	rounds = (int)strtol(argv[argc - 1], NULL, 10);
	getchar();
	if (pipe(ends))
		return 1;
	pthread_create(&writer, NULL, write_blocks, NULL);
	pthread_create(&waiter, NULL, wait_briefly, NULL);
	while (read(ends[0], sink, sizeof(sink)) > 0)
		continue;
	pthread_join(writer, NULL);
	pthread_join(waiter, NULL);
	printf("disturbed %d\n", disturbed);
	return 0;
}
