#include "run/doctor/trial.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/reader.h"
#include "run/run.h"

// The first is enough on an idle machine. The last is for one that is overloaded, or emulated.
static const uint64_t durations_ns[] = { 10 * NS_PER_MS, 200 * NS_PER_MS, 3 * NS_PER_S };
// For the profiler to attach, and to finish its capture.
#define TIMEOUT_NS (10 * NS_PER_S)
#define MESSAGE_PREFIX "sonde: "

struct trial_attempt {
	struct run_mode *mode;
	const char *if_empty;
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

static PRINTF(1) void say(const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	dprintf(STDERR_FILENO, MESSAGE_PREFIX "%s\n", text);
}

static void warn(const struct error *err)
{
	AUTO_FREE char *text = error_text(err);
	say("%s", text);
}

static __attribute__((noreturn)) void be_profiler(const struct trial_attempt *attempt, pid_t target)
{
	struct run run = { attempt->mode, .scope.kind = SCOPE_PROCESSES, .output = "-",
			   .quiet = true };
	vector_push(&run.scope.ids, target);
	dup2(attempt->capture_fd, STDOUT_FILENO);
	dup2(attempt->message_fd, STDERR_FILENO);
	unsetenv("DEBUGINFOD_URLS");
	_exit(run_execute(&run, &(struct run_hooks){ 0 }, &(struct run_reporter){ say, warn })
		      .has_failed);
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

// The capture begins once the profiler has attached. Returns whether the profiler ended instead.
static bool wait_for_start(const struct trial_attempt *attempt, pid_t profiler)
{
	uint64_t end_ns = now_ns() + TIMEOUT_NS;
	for (struct stat st; fstat(attempt->capture_fd, &st) == 0 && !st.st_size;) {
		if (wait_for(profiler, NS_PER_MS))
			return true;
		if (now_ns() > end_ns)
			break;
	}
	return false;
}

static void end_child(pid_t pid)
{
	kill(pid, SIGKILL);
	wait_for(pid, TIMEOUT_NS);
}

// Sets `*ret_gave_up` if the profiler ended before its target did.
static struct error *measure(const struct trial_attempt *attempt, uint64_t duration_ns,
			     bool *ret_gave_up)
{
	*attempt->is_over = false;
	pid_t parent = getpid(), target = fork();
	if (target == 0)
		be_target(attempt->is_over, parent);
	pid_t profiler = target < 0 ? -1 : fork();
	if (profiler == 0)
		be_profiler(attempt, target);
	int code = errno;
	*ret_gave_up = profiler < 0 || wait_for_start(attempt, profiler) ||
		       wait_for(profiler, duration_ns);
	*attempt->is_over = true;
	if (target > 0 && !wait_for(target, TIMEOUT_NS))
		end_child(target);
	if (!*ret_gave_up && !wait_for(profiler, TIMEOUT_NS))
		end_child(profiler);
	return profiler > 0 ? NULL :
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

// The run's first message says best why it failed.
static struct error *explain(const struct trial_attempt *attempt)
{
	AUTO_BUFFER struct buffer messages = { 0 };
	lseek(attempt->message_fd, 0, SEEK_SET);
	if (file_read_fd(attempt->message_fd, &messages) < 0 ||
	    !starts_with(buffer_text(&messages), MESSAGE_PREFIX))
		return error_create(ETIME, NULL, "%s", attempt->if_empty);
	const char *line = messages.data + strlen(MESSAGE_PREFIX);
	return error_create(EIO, NULL, "%.*s", (int)strcspn(line, "\n"), line);
}

static struct error *try_for_longer(struct run_mode *mode, const char *if_empty,
				    atomic_bool *is_over)
{
	for (size_t i = 0;; i++) {
		AUTO_CLOSE int capture_fd = memfd_create("capture", MFD_CLOEXEC);
		AUTO_CLOSE int message_fd = memfd_create("messages", MFD_CLOEXEC);
		if (capture_fd < 0 || message_fd < 0)
			return error_create(errno, NULL, "cannot make a file for the trial: %m");
		struct trial_attempt attempt = { mode, if_empty, is_over, capture_fd, message_fd };
		bool gave_up;
		TRY(measure(&attempt, durations_ns[i], &gave_up));
		if (has_delivered(capture_fd))
			return NULL;
		if (gave_up || i + 1 == ARRAY_LEN(durations_ns))
			return explain(&attempt);
	}
}

struct error *trial_run(struct run_mode *mode, const char *if_empty)
{
	atomic_bool *is_over = mmap(NULL, sizeof(*is_over), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (is_over == MAP_FAILED)
		return error_create(errno, NULL, "cannot share memory with the trials: %m");
	struct error *err = try_for_longer(mode, if_empty, is_over);
	munmap(is_over, sizeof(*is_over));
	return err;
}
