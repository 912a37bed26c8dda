#include "../burn.h"
#include <pthread.h>

static KEEP void sparse_spin(void)
{
	BURN_MS(400);
}

/* Only the ends of the buffer are written, so the pages between them never become resident. */
static KEEP int hold_sparse_buffer(void)
{
	volatile char buffer[20000];
	buffer[0] = buffer[sizeof buffer - 1] = 1;
	sparse_spin();
	return buffer[0] + buffer[sizeof buffer - 1];
}

static KEEP void *fresh_thread(void *sum)
{
	*(int *)sum = hold_sparse_buffer();
	return NULL;
}

int main(void)
{
	pthread_t thread;
	int sum = 0;
	CHECK(pthread_create(&thread, NULL, fresh_thread, &sum) == 0);
	pthread_join(thread, NULL);
	printf("sum %d\n", sum);
	return 0;
}
