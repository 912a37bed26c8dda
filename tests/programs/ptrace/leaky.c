// Built with a sanitizer. It works on a deep stack, and leaks if it is given an argument.
#include <string.h>

#include "../../cases/burn.h"

static KEEP void work(char *buffer, size_t size)
{
	memset(buffer, 1, size);
	BURN_MS(30);
}

int main(int argc, char **argv)
{
	char buffer[100 * 1024];
	work(buffer, sizeof(buffer));
	for (int i = 0; argc > 1 && i < 10; i++)
		CHECK(strdup(argv[1])); // NOLINT(clang-analyzer-unix.Malloc)
}
