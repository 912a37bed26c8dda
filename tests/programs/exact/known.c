// Built with -O0: fib is called 1,973 times, and `if (i % 4)` jumps for a quarter of 1,000 turns.
#include <unistd.h>

static volatile int sink;

static int fib(int n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static void turn(int i)
{
	if (i % 4)
		sink = i;
}

int main(void)
{
	for (int i = 0; i < 1000; i++)
		turn(i);
	for (int i = 0; i < 3; i++)
		sink = getppid();
	return fib(15) != 610;
}
