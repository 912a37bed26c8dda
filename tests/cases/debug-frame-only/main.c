#include "../burn.h"

static KEEP void plain_spin(void)
{
	BURN_MS(400);
}

static KEEP int inner_step(int n)
{
	volatile char pad[200];
	pad[0] = n;
	plain_spin();
	return pad[0] + 1;
}

static KEEP int outer_step(int n)
{
	return inner_step(n) * 2;
}

int main(void)
{
	printf("result %d\n", outer_step(20));
	return 0;
}
