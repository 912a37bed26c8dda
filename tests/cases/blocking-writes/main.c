#include "../burn.h"
#include <sys/wait.h>
#include <unistd.h>

static char block[1 << 20];

static KEEP void produce_spin(void)
{
	BURN_MS(2);
}

static KEEP int produce(int out)
{
	int short_writes = 0;
	for (int i = 0; i < 220; i++) {
		produce_spin();
		short_writes += write(out, block, sizeof block) != sizeof block;
	}
	return short_writes;
}

int main(void)
{
	int ends[2];
	CHECK(pipe(ends) == 0);
	pid_t reader = fork();
	CHECK(reader >= 0);
	if (reader == 0) {
		close(ends[1]);
		while (read(ends[0], block, sizeof block) > 0)
			continue;
		_exit(0);
	}
	int short_writes = produce(ends[1]);
	close(ends[1]);
	waitpid(reader, NULL, 0);
	printf("short writes %d\n", short_writes);
	return 0;
}
