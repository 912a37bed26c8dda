// Works and makes getpgid calls in errand(), and then creates the file `finished`. With an
// argument, it says "ready" and waits for a line in between.
#include <fcntl.h>
#include <unistd.h>

#include "../../cases/burn.h"

static KEEP void errand(int number)
{
	BURN_MS(2);
	getpgid(number);
}

int main(int argc, char **argv)
{
	(void)argv;
	for (int i = 0; i < 20; i++)
		errand(i);
	if (argc > 1) {
		CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
		CHECK(read(STDIN_FILENO, &(char){ 0 }, 1) >= 0);
	}
	return creat("finished", 0666) < 0;
}
