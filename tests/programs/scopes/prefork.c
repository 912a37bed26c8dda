// A master with workers, which all work once it is given a line. It says "ready" before, and prints
// how many workers there were after. Each makes one getpgid call and four page faults in work(),
// and then runs for as many milliseconds as $WORK_MS says.
//
//	prefork N            N workers, each with a child of its own
//	prefork N growing    workers keep starting until the line comes, N at most
//	prefork N protected  the same as the first, but one worker is not dumpable
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

#define PAGES 4

static int gate[2];
static atomic_int *waiting;
static long work_ms;

static KEEP void touch(volatile char *pages, long page_size)
{
	for (int page = 0; page < PAGES; page++)
		pages[page * page_size] = 1;
}

static KEEP void work(void)
{
	long size = getpagesize();
	touch(mmap(NULL, PAGES * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
	getpgid(0);
	if (work_ms)
		BURN_MS(work_ms);
}

static void wait_for_children(void)
{
	while (wait(NULL) > 0)
		continue;
}

static void start_worker(const char *name, bool has_child)
{
	pid_t pid = fork();
	CHECK(pid >= 0);
	if (pid)
		return;
	close(gate[1]);
	prctl(PR_SET_NAME, name);
	if (has_child)
		CHECK(fork() >= 0);
	if (!strcmp(name, "protected"))
		prctl(PR_SET_DUMPABLE, 0);
	++*waiting;
	CHECK(read(gate[0], &(char){ 0 }, 1) == 0);
	work();
	wait_for_children();
	_exit(0);
}

int main(int argc, char **argv)
{
	int count = (int)strtol(argv[1], NULL, 10);
	const char *mode = argc > 2 ? argv[2] : "";
	work_ms = strtol(getenv("WORK_MS") ?: "0", NULL, 10);
	waiting = mmap(NULL, sizeof(*waiting), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	CHECK(pipe(gate) == 0);
	bool grows = !strcmp(mode, "growing");
	int expected = 0;
	if (!strcmp(mode, "protected")) {
		start_worker("protected", false);
		expected++;
	}
	for (; !grows && count; count--, expected += 2)
		start_worker("worker", true);
	while (*waiting < expected)
		usleep(1000);
	puts("ready");
	fflush(stdout);

	struct pollfd line = { STDIN_FILENO, POLLIN };
	for (; count && !ppoll(&line, 1, &(struct timespec){ .tv_nsec = 500000 }, NULL); count--)
		start_worker("worker", true);
	CHECK(poll(&line, 1, -1) == 1);
	close(gate[1]);
	wait_for_children();
	printf("%d\n", *waiting);
	return 0;
}
