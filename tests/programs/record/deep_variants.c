// deep_variants SHAPE PLACE: runs on a stack that is too large for the kernel's copy.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

static void (*shape)(void);
static int spin_ms;
static _Bool exits_at_bottom;

static KEEP void spin(void)
{
	BURN_MS(spin_ms);
	if (exits_at_bottom)
		_exit(0);
}

static KEEP void descend(int depth)
{
	volatile char room[100];
	room[0] = 0;
	if (depth)
		descend(depth - 1);
	else
		spin();
}

static KEEP void recursion(void)
{
	descend(1500);
}

static KEEP void huge_frame(void)
{
	char room[200000];
	memset(room, 1, sizeof(room));
	__asm__ volatile("" : : "r"(room) : "memory");
	spin();
}

static KEEP void on_signal(int number)
{
	(void)number;
	spin();
}

static KEEP void altstack(void)
{
	stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
	raise(SIGUSR1);
	CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
	free(stack.ss_sp);
}

static KEEP void *enter(void *unused)
{
	shape();
	return unused;
}

static KEEP void threads(void)
{
	pthread_t all[4];
	spin_ms = 80;
	for (int i = 0; i < 4; i++)
		CHECK(pthread_create(&all[i], NULL, enter, NULL) == 0);
	for (int i = 0; i < 4; i++)
		pthread_join(all[i], NULL);
}

static KEEP void children(void)
{
	spin_ms = 20;
	exits_at_bottom = 1;
	for (int i = 0; i < 15; i++, wait(NULL)) {
		if (!fork())
			enter(NULL);
	}
}

static KEEP void shallow(void)
{
	BURN_MS(17);
}

static KEEP void rarely(void)
{
	spin_ms = 3;
	for (int round = 0; round < 30; round++) {
		enter(NULL);
		shallow();
	}
}

static void (*named(const char *name))(void)
{
#define TRY(function)                 \
	if (!strcmp(name, #function)) \
	return function
	TRY(recursion);
	TRY(huge_frame);
	TRY(altstack);
	TRY(threads);
	TRY(children);
	TRY(rarely);
	exit(2);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	shape = named(argv[1]);
	named(argv[2])();
}
