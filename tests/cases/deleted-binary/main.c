/* Runs a throw-away copy of the payload, so the case can be repeated. */
#include "../burn.h"
#include <fcntl.h>
#include <unistd.h>

static void copy_to(const char *from, int out)
{
	char block[4096];
	ssize_t n;
	int in = open(from, O_RDONLY);
	CHECK(in >= 0 && out >= 0);
	while ((n = read(in, block, sizeof block)) > 0)
		CHECK(write(out, block, n) == n);
	close(in);
}

int main(void)
{
	int out = open("doomed", O_WRONLY | O_CREAT | O_TRUNC, 0700);
	copy_to("payload.bin", out);
	close(out);
	CHECK(execl("./doomed", "./doomed", (char *)NULL) == 0);
}
