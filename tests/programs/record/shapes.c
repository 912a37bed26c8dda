// Reaches spin() through an awkward kind of stack, which the argument names.
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../../cases/burn.h"

#ifdef __clang__
#undef KEEP
#define KEEP __attribute__((noinline))
#endif

static volatile size_t buffer_size = 30000;
static int spin_ms = 100;

static KEEP void spin(void)
{
	BURN_MS(spin_ms);
}

static KEEP void sparse_alloca(void)
{
	volatile char *buffer = alloca(buffer_size);
	buffer[0] = 1;
	spin();
	buffer[0] = 2;
}

static KEEP void sparse_nest(int depth)
{
	volatile char buffer[9000];
	buffer[0] = 1;
	if (depth)
		sparse_nest(depth - 1);
	else
		spin();
	buffer[0]++;
}

static KEEP void *sparse_thread(void *unused)
{
	sparse_nest(5);
	return unused;
}

static KEEP void in_threads(void)
{
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, sparse_thread, NULL) == 0);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static KEEP void in_child(void)
{
	if (fork() == 0) {
		sparse_alloca();
		_exit(0);
	}
	wait(NULL);
}

static KEEP void realigned(void)
{
	volatile char aligned[64] __attribute__((aligned(256)));
	volatile char *buffer = alloca(buffer_size / 100);
	aligned[0] = buffer[0] = 1;
	spin();
	buffer[0] = aligned[0];
}

static KEEP void inner_handler(int number)
{
	(void)number;
	spin();
}

static KEEP void outer_handler(int number)
{
	(void)number;
	raise(SIGUSR2);
}

static KEEP void nested_signals(void)
{
	signal(SIGUSR1, outer_handler);
	signal(SIGUSR2, inner_handler);
	raise(SIGUSR1);
}

static sigjmp_buf recovery;
static void (*volatile nowhere)(void);

static KEEP void fault_handler(int number)
{
	spin();
	siglongjmp(recovery, number);
}

static KEEP void call_null(void)
{
	signal(SIGSEGV, fault_handler);
	if (!sigsetjmp(recovery, 1))
		nowhere();
}

static KEEP void coroutine(void)
{
	sparse_nest(1);
}

static KEEP void in_coroutine(void)
{
	static char stack[1 << 17];
	ucontext_t caller, callee;
	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine, 0);
	swapcontext(&caller, &callee);
}

static KEEP __attribute__((noreturn)) void never_returns(void)
{
	exit(0);
}

static KEEP void at_exit(void)
{
	atexit(spin);
	never_returns();
}

static KEEP __attribute__((constructor)) void before_main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "before_main") == 0)
		spin();
}

static const struct shape {
	const char *name;
	void (*run)(void);
} shapes[] = {
	{ "sparse_alloca", sparse_alloca },
	{ "in_threads", in_threads },
	{ "in_child", in_child },
	{ "realigned", realigned },
	{ "nested_signals", nested_signals },
	{ "call_null", call_null },
	{ "in_coroutine", in_coroutine },
	{ "at_exit", at_exit },
};

int main(int argc, char **argv)
{
	for (int arg = 1; arg < argc; arg++) {
		for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
			if (strcmp(argv[arg], shapes[i].name) == 0)
				shapes[i].run();
		}
	}
	return 0;
}
