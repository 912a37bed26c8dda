#include "../burn.h"

int echo(int n);

static KEEP int call_spin(int n)
{
	FOR_CPU_MS(400, for (int i = 0; i < 100000; i++) n = echo(n));
	return n;
}

static KEEP int drive_calls(void)
{
	return call_spin(7);
}

int main(void)
{
	printf("echo %d\n", drive_calls());
	return 0;
}
