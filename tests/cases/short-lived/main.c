#include "../burn.h"
#include <spawn.h>
#include <sys/wait.h>

extern char **environ;

int main(void)
{
	char *argv[] = { "./worker", NULL };
	int finished = 0;
	for (int i = 0; i < 80; i++) {
		pid_t pid;
		int status;
		CHECK(posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) == 0);
		CHECK(waitpid(pid, &status, 0) == pid);
		finished += status == 0;
	}
	printf("finished %d\n", finished);
	return 0;
}
