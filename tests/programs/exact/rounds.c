// Does one round of known calls for each byte of its input, and answers each with a line.
#include <unistd.h>

#define LEAVES 1000

static volatile int sink;

__attribute__((noinline)) static void leaf(void)
{
	sink++;
}

// Waits at the deepest level, so that recursive calls are open during a checkpoint.
__attribute__((noinline)) static int descend(int depth)
{
	char byte;
	if (depth)
		return descend(depth - 1) + sink * 0;
	if (read(STDIN_FILENO, &byte, 1) != 1)
		return 0;
	for (int i = 0; i < LEAVES; i++)
		leaf();
	return write(STDOUT_FILENO, "done\n", 5) == 5;
}

int main(void)
{
	while (descend(3))
		continue;
	return 0;
}
