#include "target/launch.h"

#include <limits.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/bundle.h"
#include "base/clock.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define FILTER_REFUSED (-1) // in place of an errno value

// Without CAP_SYS_ADMIN, a process can install a filter only after setting no_new_privs.
static bool install(struct sock_fprog filter)
{
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 ||
	       (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

// The child's side of launch_allow_tracer(), whose message is the only one of the size of a pid_t.
static void answer_request_for_tracer(int channel)
{
	pid_t tracer;
	if (TEMP_FAILURE_RETRY(recv(channel, NULL, 0, MSG_PEEK | MSG_TRUNC)) != sizeof(tracer) ||
	    recv(channel, &tracer, sizeof(tracer), 0) < 0)
		return;
	prctl(PR_SET_PTRACER, tracer, 0, 0, 0);
	send(channel, &tracer, sizeof(tracer), MSG_NOSIGNAL);
}

// execvp() also gives EACCES if it merely could not search one of the folders.
static bool is_missing_from_path(const char *name)
{
	const char *folders = getenv("PATH");
	if (!folders || strchr(name, '/'))
		return false;
	for (const char *end;; folders = end + 1) {
		char path[PATH_MAX];
		struct stat st;
		end = strchrnul(folders, ':');
		snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - folders), folders,
			 end > folders ? "/" : "", name);
		if (stat(path, &st) == 0 && !S_ISDIR(st.st_mode))
			return false;
		if (!*end)
			return true;
	}
}

static __attribute__((noreturn)) void run_when_released(int channel, char *const argv[],
							bool spare_stdout)
{
	// The release message is one byte, followed by the seccomp filter if there is one.
	static struct sock_filter code[BPF_MAXINSNS];
	char go;
	struct iovec parts[] = { { &go, 1 }, { code, sizeof(code) } };
	ssize_t size = TEMP_FAILURE_RETRY(readv(channel, parts, ARRAY_LEN(parts)));
	if (size < 1)
		_exit(EXIT_FAILURE);
	if (spare_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	int failure = FILTER_REFUSED;
	if (size == 1 || install((struct sock_fprog){ (size - 1) / sizeof(*code), code })) {
		execvpe(argv[0], argv, bundle_caller_environment());
		failure = errno;
		if (failure == EACCES && is_missing_from_path(argv[0]))
			failure = ENOENT;
	}
	send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static uint64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

// The command is our only child, but a shell that became sonde by exec may have had others. So this
// is called at the start and at the end, and the second call stores the difference.
static void measure_children(struct launch *launch)
{
	struct rusage usage = { 0 };
	getrusage(RUSAGE_CHILDREN, &usage);
	launch->user_ns = timeval_ns(usage.ru_utime) - launch->user_ns;
	launch->system_ns = timeval_ns(usage.ru_stime) - launch->system_ns;
}

struct error *launch_init(struct launch *launch, char *const argv[], bool spare_stdout)
{
	*launch = (struct launch){ .program = argv[0], .channel = -1 };
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_create(errno, NULL, "cannot start %s: %m", argv[0]);
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	launch->pid = fork();
	if (launch->pid < 0)
		return error_create(errno, "raise the limit on processes with `ulimit -u`",
				    "cannot start %s: %m", argv[0]);
	if (launch->pid == 0) {
		close(ours);
		answer_request_for_tracer(theirs);
		run_when_released(theirs, argv, spare_stdout);
	}
	// Had we inherited SIG_IGN, the kernel would discard the exit status.
	signal(SIGCHLD, SIG_DFL);
	launch->channel = take_fd(&ours);
	measure_children(launch);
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

void launch_allow_tracer(struct launch *launch, pid_t tracer)
{
	if (send(launch->channel, &tracer, sizeof(tracer), MSG_NOSIGNAL) > 0)
		TEMP_FAILURE_RETRY(recv(launch->channel, &tracer, sizeof(tracer), 0));
}

void launch_release(struct launch *launch)
{
	char go = 0;
	struct iovec parts[] = {
		{ &go, 1 },
		{ launch->filter.filter, launch->filter.len * sizeof(struct sock_filter) },
	};
	sendmsg(launch->channel, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 },
		MSG_NOSIGNAL);
	launch->released = true;
}

struct error *launch_check(struct launch *launch)
{
	int failure;
	ssize_t size = recv(launch->channel, &failure, sizeof(failure), MSG_DONTWAIT);
	if (size < 0 && errno == EAGAIN)
		return NULL;
	close(take_fd(&launch->channel));
	if (size != sizeof(failure))
		return NULL; // exec closed the other end
	if (failure == FILTER_REFUSED)
		return error_create(EPERM, "leave out --seccomp-bpf",
				    "cannot give %s a seccomp filter", launch->program);
	return exec_error(failure, launch->program);
}

void launch_set_ended(struct launch *launch, int status)
{
	launch->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	launch->was_killed = WIFSIGNALED(status);
	measure_children(launch);
	launch->ended = true;
}

bool launch_poll(struct launch *launch)
{
	// Peek first: if another of our threads traces the command, waitpid() would take its stops.
	siginfo_t info = { 0 };
	int status;
	if (!launch->ended && !launch->reaped_elsewhere &&
	    waitid(P_PID, launch->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid &&
	    info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED &&
	    waitpid(launch->pid, &status, WNOHANG) > 0)
		launch_set_ended(launch, status);
	return launch->ended;
}

void launch_deinit(struct launch *launch)
{
	int status;
	if (launch->channel >= 0)
		close(take_fd(&launch->channel));
	if (launch->pid > 0 && !launch->released && !launch->ended &&
	    TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0)) > 0)
		launch_set_ended(launch, status);
}
