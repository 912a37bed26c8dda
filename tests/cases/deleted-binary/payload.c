#include "../burn.h"
#include <unistd.h>

static KEEP void orphan_spin(void)
{
	BURN_MS(400);
}

static KEEP void after_unlink(void)
{
	orphan_spin();
}

int main(void)
{
	CHECK(unlink("doomed") == 0);
	after_unlink();
	printf("file exists: %d\n", access("doomed", F_OK) == 0);
	return 0;
}
