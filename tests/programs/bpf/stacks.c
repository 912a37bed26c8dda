// Calls access() with a name for the place, from stacks that are hard to copy whole.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define PAGE 65536 // the largest page size

static KEEP void mark(const char *place)
{
	(void)access(place, F_OK);
}

static KEEP void around_hole(const char *place)
{
	char buffer[4 * PAGE];
	madvise((char *)buffer + (PAGE - (uintptr_t)buffer % PAGE), 2 * PAGE, MADV_DONTNEED);
	mark(place);
}

static KEEP void descend(int levels)
{
	volatile char frame[200] = { 0 };
	if (levels)
		descend(levels - 1);
	else
		mark("deep");
	frame[0]++;
}

static void handler(int number)
{
	if (number == SIGUSR1)
		mark("signal");
}

static KEEP void take_signal(void)
{
	static char memory[4 * PAGE];
	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

static void coroutine(void)
{
	mark("coroutine");
}

static KEEP void switch_stacks(void)
{
	static char memory[PAGE];
	ucontext_t here, there;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) };
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
}

// With an argument, it waits for a line first.
static void *in_thread(void *waits)
{
	char line;
	if (waits && (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &line, 1) != 1))
		return NULL;
	around_hole("thread");
	if (!fork()) {
		around_hole("child");
		_exit(0);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, argc > 1 ? argv[1] : NULL);
	pthread_join(thread, NULL);
	while (wait(NULL) > 0)
		continue;
	around_hole("hole");
	descend(2000);
	take_signal();
	switch_stacks();
	return 0;
}
