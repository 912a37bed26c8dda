// quit_at WORD COMMAND...: runs COMMAND on a terminal, prints what it draws, and types q once that
// has WORD. It exits as COMMAND does.
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char drawn[1 << 20];
	int terminal, status, has_typed = 0;
	pid_t pid = argc > 2 ? forkpty(&terminal, NULL, NULL, &(struct winsize){ 24, 100 }) : -1;
	if (pid < 0)
		return 2;
	if (!pid) {
		execvp(argv[2], argv + 2);
		return 127;
	}
	size_t size = 0;
	for (ssize_t got; (got = read(terminal, drawn + size, sizeof(drawn) - 1 - size)) > 0;) {
		size += got;
		if (!has_typed && strstr(drawn, argv[1]))
			has_typed = write(terminal, "q", 1) == 1;
	}
	fputs(drawn, stdout);
	return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
