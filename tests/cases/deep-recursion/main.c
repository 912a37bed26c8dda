#include "../burn.h"

static int descend(int left);

static KEEP void bottom_spin(void)
{
	BURN_MS(400);
}

static KEEP int halfway(int left)
{
	return descend(left);
}

static KEEP int descend(int left)
{
	volatile int pad[12];
	pad[0] = 1;
	if (left == 0) {
		bottom_spin();
		return 0;
	}
	int below = left == 1500 ? halfway(left - 1) : descend(left - 1);
	return below + pad[0];
}

static KEEP int start_descent(void)
{
	return descend(3000);
}

int main(void)
{
	printf("depth %d\n", start_descent());
	return 0;
}
