#include "cli/doctor_trial.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/vector.h"
#include "capture/reader.h"

// The first is enough on an idle machine. The last is for one that is overloaded, or emulated.
static const uint64_t durations_ns[] = { 10 * NS_PER_MS, 200 * NS_PER_MS, 3 * NS_PER_S };
// For the command to attach, and to finish its capture.
#define PATIENCE_NS (10 * NS_PER_S)

struct attempt {
	const struct command_trial *trial;
	atomic_bool *is_over; // shared with the target
	int capture_fd, message_fd;
};

static __attribute__((noreturn)) void be_target(const atomic_bool *is_over, pid_t parent)
{
	// Under Yama, this admits the parent's other descendants as tracers.
	prctl(PR_SET_PTRACER, parent, 0, 0, 0);
	while (!*is_over && getppid() == parent) {
		for (volatile int round = 0; round < 20000 && !*is_over; round++)
			continue;
	}
	_exit(EXIT_SUCCESS);
}

static __attribute__((noreturn)) void be_command(const struct attempt *attempt, pid_t target)
{
	VECTOR(char *) argv = { 0 };
	for (char *rest = xasprintf("%s -p %d", attempt->trial->words, target); rest;)
		vector_push(&argv, strsep(&rest, " "));
	vector_push(&argv, NULL);
	dup2(attempt->capture_fd, STDOUT_FILENO);
	dup2(attempt->message_fd, STDERR_FILENO);
	unsetenv("DEBUGINFOD_URLS");
	_exit(attempt->trial->command((int)argv.count - 1, argv.items));
}

// Returns whether the child ended in time. It is then reaped.
static bool wait_for(pid_t pid, uint64_t timeout_ns)
{
	for (uint64_t end_ns = now_ns() + timeout_ns; now_ns() < end_ns; usleep(2000)) {
		if (waitpid(pid, NULL, WNOHANG))
			return true;
	}
	return false;
}

// The capture begins once the command has attached. Returns whether it ended instead.
static bool wait_for_start(const struct attempt *attempt, pid_t command)
{
	uint64_t end_ns = now_ns() + PATIENCE_NS;
	for (struct stat st; fstat(attempt->capture_fd, &st) == 0 && !st.st_size;) {
		if (wait_for(command, NS_PER_MS))
			return true;
		if (now_ns() > end_ns)
			break;
	}
	return false;
}

static void end_child(pid_t pid)
{
	kill(pid, SIGKILL);
	wait_for(pid, PATIENCE_NS);
}

// Sets `*ret_gave_up` if the command ended before its target did.
static struct error *measure(const struct attempt *attempt, uint64_t duration_ns, bool *ret_gave_up)
{
	*attempt->is_over = false;
	pid_t parent = getpid(), target = fork();
	if (target == 0)
		be_target(attempt->is_over, parent);
	pid_t command = target < 0 ? -1 : fork();
	if (command == 0)
		be_command(attempt, target);
	int code = errno;
	*ret_gave_up =
		command < 0 || wait_for_start(attempt, command) || wait_for(command, duration_ns);
	*attempt->is_over = true;
	if (target > 0 && !wait_for(target, PATIENCE_NS))
		end_child(target);
	if (!*ret_gave_up && !wait_for(command, PATIENCE_NS))
		end_child(command);
	return command > 0 ? NULL :
			     error_create(code, "raise the limit on processes with `ulimit -u`",
					  "cannot start a process for the trials: %m");
}

static bool has_delivered(int capture_fd)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", capture_fd);
	AUTO(capture_cleanup) struct capture *capture = NULL;
	AUTO(error_cleanup) struct error *err = capture_open(path, &capture);
	for (struct capture_record record; !err && capture_next(capture, &record);) {
		if (capture->totals.samples || (record.kind == CAPTURE_COST && record.cost.count))
			return true;
	}
	return false;
}

// The command's own first words tell best why it failed.
static struct error *explain(const struct attempt *attempt)
{
	static const char prefix[] = "sonde: ";
	AUTO_BUFFER struct buffer said = { 0 };
	lseek(attempt->message_fd, 0, SEEK_SET);
	if (file_read_fd(attempt->message_fd, &said) < 0 ||
	    !starts_with(buffer_text(&said), prefix))
		return error_create(ETIME, NULL, "%s", attempt->trial->nothing);
	const char *line = said.data + strlen(prefix);
	return error_create(EIO, NULL, "%.*s", (int)strcspn(line, "\n"), line);
}

static struct error *try_for_longer(const struct command_trial *trial, atomic_bool *is_over)
{
	for (size_t i = 0;; i++) {
		AUTO_CLOSE int capture_fd = memfd_create("capture", MFD_CLOEXEC);
		AUTO_CLOSE int message_fd = memfd_create("messages", MFD_CLOEXEC);
		if (capture_fd < 0 || message_fd < 0)
			return error_create(errno, NULL, "cannot make a file for the trial: %m");
		struct attempt attempt = { trial, is_over, capture_fd, message_fd };
		bool gave_up;
		TRY(measure(&attempt, durations_ns[i], &gave_up));
		if (has_delivered(capture_fd))
			return NULL;
		if (gave_up || i + 1 == ARRAY_LEN(durations_ns))
			return explain(&attempt);
	}
}

struct error *command_trial_run(const struct command_trial *trial)
{
	atomic_bool *is_over = mmap(NULL, sizeof(*is_over), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (is_over == MAP_FAILED)
		return error_create(errno, NULL, "cannot share memory with the trials: %m");
	struct error *err = try_for_longer(trial, is_over);
	munmap(is_over, sizeof(*is_over));
	return err;
}
