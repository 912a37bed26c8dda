// For LLVM's JIT compiler. A test knows the lines of the loop.

__attribute__((noinline)) static long hot(long count)
{
	volatile long sum = 1;
	for (long i = 0; i < count; i++)
		sum = sum * 3 % 1000003;
	return sum;
}

__attribute__((noinline)) static long outer(void)
{
	long sum = 0;
	for (int i = 0; i < 20; i++)
		sum += hot(1000000 + i);
	return sum;
}

int main(void)
{
	return outer() == 0;
}
