#include "../burn.h"
#include <sys/epoll.h>

static KEEP void burst_spin(void)
{
	BURN_MS(1);
}

static KEEP int event_loop(int poller)
{
	struct epoll_event event;
	int interrupted = 0;
	for (int i = 0; i < 450; i++) {
		burst_spin();
		interrupted += epoll_wait(poller, &event, 1, 1) != 0;
	}
	return interrupted;
}

int main(void)
{
	int poller = epoll_create1(0);
	CHECK(poller >= 0);
	printf("interrupted %d\n", event_loop(poller));
	return 0;
}
