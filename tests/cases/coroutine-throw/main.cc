#include "../burn.h"
#include <ucontext.h>

static ucontext_t scheduler, coroutine;
static int caught;
static bool finished;

// C linkage keeps the expected names free of mangling and argument lists.
extern "C" {

KEEP void coroutine_spin()
{
	BURN_MS(10);
}

KEEP void fail_below(int depth)
{
	if (depth == 0)
		throw 1;
	if (depth > 0)
		fail_below(depth - 1);
}

KEEP void coroutine_step()
{
	try {
		fail_below(5);
	} catch (int n) {
		caught += n;
	}
	coroutine_spin();
}

KEEP void coroutine_body()
{
	for (int i = 0; i < 40; i++) {
		coroutine_step();
		swapcontext(&coroutine, &scheduler);
	}
	finished = true;
}
}

int main()
{
	CHECK(getcontext(&coroutine) == 0);
	coroutine.uc_stack.ss_size = 96 * 1024;
	coroutine.uc_stack.ss_sp = malloc(coroutine.uc_stack.ss_size);
	CHECK(coroutine.uc_stack.ss_sp);
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, coroutine_body, 0);
	while (!finished)
		swapcontext(&scheduler, &coroutine);
	printf("caught %d\n", caught);
	return 0;
}
