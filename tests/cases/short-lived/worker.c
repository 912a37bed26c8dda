#include "../burn.h"

static KEEP void brief_spin(void)
{
	BURN_MS(5);
}

static KEEP void brief_job(void)
{
	brief_spin();
}

int main(void)
{
	brief_job();
	return 0;
}
