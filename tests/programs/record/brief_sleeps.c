// Reads /dev/zero in large pieces for 200 ms, and sleeps for 10 microseconds between them.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../../cases/burn.h"

int main(void)
{
	static char zeroes[4 << 20];
	int fd = open("/dev/zero", O_RDONLY);
	prctl(PR_SET_TIMERSLACK, 1);
	FOR_CPU_MS(200, usleep(10); CHECK(read(fd, zeroes, sizeof(zeroes)) > 0));
	return 0;
}
