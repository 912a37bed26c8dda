// Starts the daemon in a process of its own; see daemon.h.
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/daemon.h"

#define STARTER (STDERR_FILENO + 1)

// Closes every inherited descriptor, since a reader of our output waits until the last copy closes.
static void detach(int starter)
{
	setsid();
	signal(SIGTERM, SIG_DFL);
	dup2(starter, STARTER);
	closefrom(STARTER + 1);
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(nothing, fd);
}

static __attribute__((noreturn)) void become_daemon(const struct daemon_setup *setup, int starter)
{
	detach(starter);
	struct error *err = daemon_run(setup, STARTER);
	struct settings_file reply = { 0 };
	if (err)
		daemon_reply(STARTER, &reply, err);
	_exit(err ? EXIT_FAILURE : EXIT_SUCCESS);
}

struct error *daemon_spawn(const struct daemon_setup *setup, struct settings_file *status)
{
	int ends[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0 ? -1 : fork();
	if (pid == 0)
		become_daemon(setup, ends[1]);
	struct error *err = pid < 0 ? error_create(errno, NULL, "cannot start a daemon: %m") : NULL;
	fd_cleanup(&ends[1]);
	err = err ?: daemon_await_reply(ends[0], status);
	fd_cleanup(&ends[0]);
	if (pid > 0 && err && err->code != ETIME)
		waitpid(pid, NULL, 0);
	return err;
}
