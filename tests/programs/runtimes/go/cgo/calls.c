// The C half of main.go.
#include <pthread.h>
#include <time.h>

void goMiddle(int millis);
void goInner(int millis);

long c_thread_millis(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// It overwrites the register in which Go keeps its goroutine, as any C code may.
static void c_burn(int millis)
{
	for (long end = c_thread_millis() + millis; c_thread_millis() < end;) {
		for (int i = 0; i < 500000; i++) {
#ifdef __x86_64__
			__asm__ volatile("xor %%r14d, %%r14d" ::: "r14");
#else
			__asm__ volatile("mov x28, xzr" ::: "x28");
#endif
		}
	}
}

void c_inner(int millis)
{
	c_burn(millis);
	goInner(millis);
}

void c_outer(int millis)
{
	c_burn(millis);
	goMiddle(millis);
}

static void *c_thread(void *millis)
{
	goMiddle(*(int *)millis);
	return NULL;
}

void c_in_thread(int millis)
{
	pthread_t thread;
	pthread_create(&thread, NULL, c_thread, &millis);
	pthread_join(thread, NULL);
}
