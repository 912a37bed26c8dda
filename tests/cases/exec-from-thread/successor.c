#include "../burn.h"

static KEEP void successor_spin(void)
{
	BURN_MS(400);
}

static KEEP void successor_job(void)
{
	successor_spin();
}

int main(void)
{
	successor_job();
	puts("successor done");
	return 0;
}
