#include "engine/exact/tracer/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/oom.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "engine/exact/tracer/loop.h"

// The name avoids the word "sonde", so that `pkill -9 sonde` misses this process.
#define PROCESS_NAME "exact-tracer"
#define OOM_SCORE_ADJ "/proc/self/oom_score_adj"
// The number of that field in /proc/PID/stat, where the name is field 2.
#define ARG_START_FIELD 48

// Only a privileged process can lower the score, except back to its earlier value.
static void set_oom_score_adj(long value)
{
	AUTO_CLOSE int fd = open(OOM_SCORE_ADJ, O_WRONLY | O_CLOEXEC);
	if (fd >= 0)
		dprintf(fd, "%ld", value);
}

// `pkill -f` and `pidof` match the command line, which the kernel reads from our memory.
static void replace_command_line(void)
{
	AUTO_BUFFER struct buffer stat = { 0 };
	file_read(&stat, "/proc/self/stat");
	char *field = strrchr(buffer_text(&stat), ')');
	for (int number = 2; field && number < ARG_START_FIELD; number++)
		field = strchr(field + 1, ' ');
	uintptr_t start = field ? strtoull(field, &field, 10) : 0;
	uintptr_t end = field ? strtoull(field, NULL, 10) : 0;
	if (start && end > start)
		strncpy((char *)start, PROCESS_NAME, end - start - 1); // NOLINT(*-int-to-ptr)
}

// Standard error stays, for a sanitizer's report or a lack of memory.
static void close_all_but(int kept)
{
	AUTO(id_list_free) struct id_list fds = { 0 };
	DIR *folder = opendir("/proc/self/fd");
	for (struct dirent *entry; folder && (entry = readdir(folder));)
		vector_push(&fds, (int)strtol(entry->d_name, NULL, 10));
	if (folder)
		closedir(folder);
	vector_for_each(fd, &fds) {
		if (*fd != kept && *fd != STDERR_FILENO)
			close(*fd);
	}
}

static __attribute__((noreturn)) void run(const struct exact_setup *setup, int fd,
					  const _Atomic uint64_t *buffers_delivered)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	// Not setsid(): a new session is also a new scheduler autogroup, in which the tracer's
	// idle-priority polling threads would take CPU time from the target.
	setpgid(0, 0);
	close_all_but(fd);
	prctl(PR_SET_NAME, PROCESS_NAME);
	replace_command_line();
	set_oom_score_adj(OOM_SCORE_ADJ_MIN);

	struct reporter reporter = { .buffers_delivered = buffers_delivered };
	channel_init(&reporter.channel, fd);
	loop_run(setup, &reporter);
	_exit(EXIT_SUCCESS);
}

struct error *tracer_process_init(struct tracer_process *process, const struct exact_setup *setup)
{
	*process = (struct tracer_process){ .oom_score_adj = file_read_number(OOM_SCORE_ADJ, 0) };
	channel_init(&process->channel, -1);
	void *shared = mmap(NULL, sizeof(*process->buffers_delivered), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	process->buffers_delivered = must_allocate(shared == MAP_FAILED ? NULL : shared);
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_create(errno, NULL, "cannot start the tracer process: %m");
	channel_init(&process->channel, ends[0]);
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_create(errno, "raise the limit on processes with `ulimit -u`",
				    "cannot start the tracer process: %m");
	if (!pid) {
		close(ends[0]);
		run(setup, theirs, process->buffers_delivered);
	}
	process->pid = pid;
	set_oom_score_adj(OOM_SCORE_ADJ_MAX);
	if (setup->scope->kind == SCOPE_COMMAND)
		launch_allow_tracer(setup->scope->launch, pid);
	return NULL;
}

int tracer_process_wait(struct tracer_process *process)
{
	int status = 0;
	if (process->pid)
		TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
	process->pid = 0;
	return status;
}

void tracer_process_deinit(struct tracer_process *process)
{
	channel_deinit(&process->channel);
	tracer_process_wait(process);
	munmap(process->buffers_delivered, sizeof(*process->buffers_delivered));
	set_oom_score_adj(process->oom_score_adj);
}
