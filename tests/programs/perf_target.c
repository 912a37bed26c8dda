// Spends its time in main > outer > inner, or with an argument in main > outer > the kernel.
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void inner(void)
{
	for (long i = 0; i < 40000000; i++)
		sink = sink * 3 + 1;
}

__attribute__((noinline)) static void outer(int in_kernel)
{
	if (!in_kernel)
		inner();
	for (long i = 0; in_kernel && i < 500000; i++)
		getppid();
	sink++;
}

int main(int argc, char **argv)
{
	(void)argv;
	outer(argc > 1);
	sink++;
	return 0;
}
