#include "../burn.h"

static KEEP void packed_spin(void)
{
	BURN_MS(400);
}

static KEEP int packed_inner(int n)
{
	volatile char pad[200];
	pad[0] = n;
	packed_spin();
	return pad[0] + 1;
}

static KEEP int packed_outer(int n)
{
	return packed_inner(n) * 2;
}

int main(void)
{
	printf("result %d\n", packed_outer(20));
	return 0;
}
