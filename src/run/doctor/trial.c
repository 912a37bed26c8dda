#include "run/doctor/trial.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "capture/reader.h"
#include "run/run.h"

// How long to measure, in each attempt. The first is enough on an idle machine. The last is for one
// that is overloaded, or emulated.
static const uint64_t durations_ns[] = { 10 * NS_PER_MS, 200 * NS_PER_MS, 3 * NS_PER_S };
// For the profiler to attach, and to finish its capture.
#define TIMEOUT_NS (10 * NS_PER_S)

// What a trial's processes share with each other.
static struct trial_memory {
	atomic_bool is_over; // the target is to exit
	char error[400]; // the run's first, or empty
} * shared;

static __attribute__((noreturn)) void be_target(pid_t parent)
{
	// Under Yama, this admits the parent's other descendants as tracers.
	prctl(PR_SET_PTRACER, parent, 0, 0, 0);
	while (!shared->is_over && getppid() == parent) {
		for (volatile int round = 0; round < 20000 && !shared->is_over; round++)
			continue;
	}
	_exit(EXIT_SUCCESS);
}

static void ignore(const char *format UNUSED, ...)
{
}

static void keep_error(const struct error *err)
{
	AUTO_FREE char *text = error_text(err);
	if (!shared->error[0])
		snprintf(shared->error, sizeof(shared->error), "%s", text);
}

static __attribute__((noreturn)) void be_profiler(struct run_mode *mode, int capture_fd, pid_t pid)
{
	static const struct run_reporter reporter = { ignore, keep_error };
	struct run run = { mode, .scope.kind = SCOPE_PROCESSES, .output = "-", .quiet = true };
	vector_push(&run.scope.ids, pid);
	dup2(capture_fd, STDOUT_FILENO);
	unsetenv("DEBUGINFOD_URLS");
	_exit(run_execute(&run, &(struct run_hooks){ 0 }, &reporter).has_failed);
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
static bool wait_for_start(int capture_fd, pid_t profiler)
{
	uint64_t end_ns = now_ns() + TIMEOUT_NS;
	for (struct stat st; fstat(capture_fd, &st) == 0 && !st.st_size;) {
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
static struct error *measure(struct run_mode *mode, int capture_fd, uint64_t duration_ns,
			     bool *ret_gave_up)
{
	shared->is_over = false;
	shared->error[0] = '\0';
	pid_t parent = getpid(), target = fork();
	if (target == 0)
		be_target(parent);
	pid_t profiler = target < 0 ? -1 : fork();
	if (profiler == 0)
		be_profiler(mode, capture_fd, target);
	int code = errno;
	*ret_gave_up = profiler < 0 || wait_for_start(capture_fd, profiler) ||
		       wait_for(profiler, duration_ns);
	shared->is_over = true;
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

static struct error *try_for_longer(struct run_mode *mode, const char *if_empty)
{
	bool gave_up = false;
	for (size_t i = 0; i < ARRAY_LEN(durations_ns) && !gave_up; i++) {
		AUTO_CLOSE int capture_fd = memfd_create("capture", MFD_CLOEXEC);
		if (capture_fd < 0)
			return error_create(errno, NULL, "cannot make a file for the trial: %m");
		TRY(measure(mode, capture_fd, durations_ns[i], &gave_up));
		if (has_delivered(capture_fd))
			return NULL;
	}
	return error_create(EIO, NULL, "%s", shared->error[0] ? shared->error : if_empty);
}

struct error *trial_run(struct run_mode *mode, const char *if_empty)
{
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (shared == MAP_FAILED)
		return error_create(errno, NULL, "cannot share memory with the trials: %m");
	struct error *err = try_for_longer(mode, if_empty);
	munmap(shared, sizeof(*shared));
	return err;
}
