#include "../burn.h"
#include <pthread.h>
#include <unistd.h>

static KEEP void first_spin(void)
{
	BURN_MS(50);
}

static KEEP void *replace_process(void *unused)
{
	first_spin();
	CHECK(execl("./successor", "./successor", (char *)NULL) == 0);
	return unused;
}

int main(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, replace_process, NULL) == 0);
	pthread_join(thread, NULL);
	return 1;
}
