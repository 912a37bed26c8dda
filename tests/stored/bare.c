// Needs no C library, so that its archive holds no code but this.
static volatile long sink;

__attribute__((noipa)) static void count(long steps)
{
	while (steps--)
		sink += steps;
}

__attribute__((noreturn)) void entry(void);

void entry(void)
{
	count(300);
	count(100);
	__builtin_trap();
}
