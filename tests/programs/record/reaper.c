// Its child has used 300 ms by the time that it says "ready". Given a line, it reaps that child,
// and runs for 100 ms itself.
//
//	reaper zombie     the child has ended by "ready"
//	reaper protected  the child is not dumpable, and ends at the line
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

int main(int argc, char **argv)
{
	bool is_zombie = !strcmp(argv[argc - 1], "zombie");
	int done[2], gate[2];
	CHECK(pipe(done) == 0 && pipe(gate) == 0);
	pid_t child = fork();
	CHECK(child >= 0);
	if (!child) {
		prctl(PR_SET_DUMPABLE, is_zombie);
		BURN_MS(300);
		close(done[1]);
		close(gate[1]);
		_exit(is_zombie ? 0 : (int)read(gate[0], &(char){ 0 }, 1));
	}
	close(done[1]);
	CHECK(read(done[0], &(char){ 0 }, 1) == 0);
	if (is_zombie)
		CHECK(waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT) == 0);
	puts("ready");
	fflush(stdout);

	getchar();
	close(gate[1]);
	CHECK(wait(NULL) == child);
	BURN_MS(100);
	puts("done");
	fflush(stdout);
	getchar();
	return 0;
}
