#include "target/launch.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static __attribute__((noreturn)) void run_when_released(int channel, char *const argv[],
							bool spare_stdout)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	if (spare_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);
	int code = errno;
	send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

struct error *launch_init(struct launch *launch, char *const argv[], bool spare_stdout)
{
	*launch = (struct launch){ .program = argv[0], .channel = -1 };
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_create(errno, "raise the limit on open files with `ulimit -n`",
				    "cannot start %s: %m", argv[0]);
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	launch->pid = fork();
	if (launch->pid < 0)
		return error_create(errno, "raise the limit on processes with `ulimit -u`",
				    "cannot start %s: %m", argv[0]);
	if (launch->pid == 0) {
		close(ours);
		run_when_released(theirs, argv, spare_stdout);
	}
	// Had we inherited SIG_IGN, the kernel would discard the exit status.
	signal(SIGCHLD, SIG_DFL);
	launch->channel = take_fd(&ours);
	return NULL;
}

static struct error *exec_error(int code, const char *program)
{
	struct stat st;
	bool has_path = strchr(program, '/'), is_here = stat(program, &st) == 0;
	if (code == ENOENT && has_path && is_here)
		return error_create(code, "install it, or correct the file's #! line",
				    "cannot run %s: its interpreter or loader is missing", program);
	if (code == ENOENT && !has_path)
		return error_create(
			code,
			is_here ? "put ./ before the name to run the file in this directory" :
				  "check its spelling and PATH",
			"cannot run %s: command not found", program);
	if (has_path && is_here && S_ISDIR(st.st_mode))
		code = EISDIR;
	const char *remedy = code == EACCES ? "make it executable with `chmod +x`" :
			     code == ENOENT || code == EISDIR ? "check its path" :
								"check that it runs without sonde";
	return error_create(code, remedy, "cannot run %s: %m", program);
}

struct error *launch_release(struct launch *launch)
{
	AUTO_CLOSE int channel = take_fd(&launch->channel);
	int code;
	send(channel, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(channel, &code, sizeof(code))) != sizeof(code))
		return NULL; // exec closed the other end
	launch_wait(launch);
	return exec_error(code, launch->program);
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

static bool reap(struct launch *launch, int flags)
{
	int status;
	struct rusage usage;
	if (launch->ended || TEMP_FAILURE_RETRY(wait4(launch->pid, &status, flags, &usage)) <= 0)
		return launch->ended;
	launch->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	launch->user_ns = timeval_ns(usage.ru_utime);
	launch->system_ns = timeval_ns(usage.ru_stime);
	return launch->ended = true;
}

bool launch_poll(struct launch *launch)
{
	return reap(launch, WNOHANG);
}

void launch_wait(struct launch *launch)
{
	reap(launch, 0);
}

void launch_deinit(struct launch *launch)
{
	if (launch->channel < 0)
		return;
	close(take_fd(&launch->channel));
	launch_wait(launch);
}
