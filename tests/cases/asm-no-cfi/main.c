#include "../burn.h"

long asm_spin(long n);

static KEEP long feed_kernel(long n)
{
	long sum;
	FOR_CPU_MS(400, sum = asm_spin(n));
	return sum;
}

static KEEP long run_kernel(void)
{
	return feed_kernel(200000);
}

int main(void)
{
	printf("sum %ld\n", run_kernel());
	return 0;
}
