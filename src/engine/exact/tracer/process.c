#include "engine/exact/tracer/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/oom.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/resource_limits.h"
#include "engine/exact/tracer/halt.h"

// The name avoids the word "sonde", so that `pkill -9 sonde` misses this process.
#define PROCESS_NAME "exact-tracer"
#define OOM_SCORE_ADJ "/proc/self/oom_score_adj"
// The number of that field in /proc/PID/stat, where the name is field 2.
#define ARG_START_FIELD 48
#define PUMP_MS 20
#define SPARE_MEMORY MIB(4)

static void send_buffers(struct dispatcher *dispatcher)
{
	for_each_task(task, dispatcher) {
		if (task_is_instrumented(task) && !task->is_inside && !task->is_in_trap)
			executor_flush(dispatcher->executor, task);
	}
}

// The target needs one CPU, and the sink another while it has a backlog.
static bool has_cpu_to_spare(const struct dispatcher *dispatcher)
{
	return dispatcher->cpus > 2 || !reporter_backlog(dispatcher->reporter);
}

// Stops come in bursts, and going to sleep between two would double their cost.
static bool handle_another(struct dispatcher *dispatcher)
{
	return has_cpu_to_spare(dispatcher) && spin_begin(&dispatcher->spin) &&
	       dispatcher_handle_next(dispatcher, &dispatcher->spin);
}

static void end_deferrals(struct dispatcher *dispatcher)
{
	dispatcher->deferral_ends_ns = 0;
	for_each_task(task, dispatcher) {
		if (task->deferred_signal && !dispatcher->executor->is_stepper)
			tracee_interrupt(task->tracee);
	}
}

// A failed allocation would kill the tracer in the middle of a stop. So we check beforehand that
// there is room for the next stop, during which each table may double.
static bool has_memory_to_spare(void)
{
	struct mallinfo2 heap = mallinfo2();
	return limit_has_room(SPARE_MEMORY + 2 * (heap.arena + heap.hblkhd));
}

// Returns why instrumentation cannot continue, or NULL.
static struct error *find_failure(const struct dispatcher *dispatcher)
{
	const struct error *failure = tracer_failure(dispatcher->watch.tracer);
	if (failure)
		return error_create(failure->code, failure->remedy, "%s", failure->cause);
	if (dispatcher->is_memory_limited && !has_memory_to_spare())
		return error_create(ENOMEM, limit_remedy(ENOMEM), "out of memory");
	return NULL;
}

// Returns false once there is nothing to do.
static bool do_something(struct dispatcher *dispatcher, bool expects_stop)
{
	struct error *failure = dispatcher->is_on ? find_failure(dispatcher) : NULL;
	if (failure) {
		reporter_failed(dispatcher->reporter, failure);
		halt_and_switch(dispatcher, false);
	}
	if (dispatcher->has_requests)
		halt_and_grant_requests(dispatcher);
	if (dispatcher->deferral_ends_ns && now_ns() >= dispatcher->deferral_ends_ns)
		end_deferrals(dispatcher);
	if (dispatcher->needs_restart)
		halt_and_restart(dispatcher);
	return dispatcher_handle_next(dispatcher, NULL) ||
	       (expects_stop && handle_another(dispatcher));
}

// Handles stops for a while, and then waits for the next or for a command. False after a SIGTERM.
static bool pump(struct dispatcher *dispatcher, int signal_fd)
{
	struct reporter *reporter = dispatcher->reporter;
	uint64_t deadline_ns = now_ns() + PUMP_MS * NS_PER_MS;
	bool is_busy = do_something(dispatcher, false);
	while (is_busy && now_ns() < deadline_ns)
		is_busy = do_something(dispatcher, true);
	if (is_busy || !tracer_count(dispatcher->watch.tracer) ||
	    now_ns() >= dispatcher->send_due_ns) {
		channel_flush(&reporter->channel, -1);
		dispatcher->send_due_ns = now_ns() + PUMP_MS * NS_PER_MS;
	}
	struct pollfd fds[] = { { signal_fd, POLLIN }, { reporter->channel.fd, POLLIN } };
	is_busy |= reporter->has_command || !channel_is_open(&reporter->channel);
	poll(fds, ARRAY_LEN(fds), is_busy ? 0 : dispatcher->deferral_ends_ns ? 1 : PUMP_MS);
	reporter->is_readable = fds[1].revents;

	struct signalfd_siginfo signals[2] = { 0 };
	return !fds[0].revents || read(signal_fd, signals, sizeof(signals)) <= 0 ||
	       (signals[0].ssi_signo != SIGTERM && signals[1].ssi_signo != SIGTERM);
}

static struct error *start(struct dispatcher *dispatcher, const struct exact_setup *setup)
{
	dispatcher->awaits_exec = setup->scope->kind == SCOPE_COMMAND;
	TRY(watch_init(&dispatcher->watch, NULL, setup->scope,
		       (struct tracer_options){ .uses_idle_poll = true }));
	dispatcher->is_memory_limited = limit_applies_to_memory();
	if (dispatcher->awaits_exec || setup->starts_off) {
		dispatcher->is_on = !setup->starts_off;
		for_each_task(task, dispatcher)
			tracee_interrupt(task->tracee); // its first stop gives it its pace
	} else {
		halt_and_switch(dispatcher, true);
	}
	return NULL;
}

// Returns when it is time to stop.
static void serve(struct dispatcher *dispatcher, int signal_fd)
{
	struct reporter *reporter = dispatcher->reporter;
	do {
		for (struct channel_message command; reporter_next_command(reporter, &command);) {
			if (command.kind == COMMAND_STOP) {
				dispatcher->was_told_to_stop = true;
				return;
			}
			if (command.kind == COMMAND_SWITCH)
				halt_and_switch(dispatcher, command.id);
			else if (command.kind == COMMAND_FLUSH)
				halt_and_flush(dispatcher, command.id);
			else
				send_buffers(dispatcher);
			reporter_done(reporter, NULL, 0);
		}
	} while (channel_is_open(&reporter->channel) && pump(dispatcher, signal_fd));
}

// A thread group's leader that has exited before its other threads does not count.
static bool has_live_tracee(const struct tracer *tracer)
{
	size_t cursor = 0;
	for (const struct tracee *tracee; (tracee = tracer_each(tracer, &cursor));) {
		if (!proc_thread_has_ended(tracee->tid))
			return true;
	}
	return false;
}

static void stop(struct dispatcher *dispatcher)
{
	struct tracer *tracer = dispatcher->watch.tracer;
	halt_and_switch(dispatcher, false);
	if (dispatcher->has_requests)
		halt_and_grant_requests(dispatcher);
	for_each_task(task, dispatcher) {
		dispatcher_release(dispatcher, task, false);
		free(TAKE(task->tracee->data));
	}
	size_t cut_short = tracer_detach_all(tracer);
	if (cut_short)
		reporter_put(dispatcher->reporter, REPORT_CUT_SHORT, cut_short);
	if (dispatcher->was_told_to_stop)
		reporter_done(dispatcher->reporter, NULL, has_live_tracee(tracer));
	channel_flush(&dispatcher->reporter->channel, -1);
	if (!has_live_tracee(tracer))
		return;
	// A thread that sleeps in the kernel, such as the parent of a vfork, is still attached, and
	// would be killed if we exited now.
	close(STDERR_FILENO);
	while (has_live_tracee(tracer)) {
		if (!tracer_next(tracer))
			poll(NULL, 0, PUMP_MS);
	}
}

// The main loop, over ptrace stops and sonde's commands. Returns once sonde has sent COMMAND_STOP
// or is gone, and every thread is detached. All signals must be blocked.
static void loop_run(const struct exact_setup *setup, struct reporter *reporter)
{
	struct dispatcher dispatcher = { .reporter = reporter, .cpus = usable_cpus() };
	struct channel_message command;
	sigset_t wanted;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGTERM);
	signal(SIGCHLD, SIG_DFL); // if it is ignored, the kernel sends none for a stop
	AUTO_CLOSE int signal_fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	if (!channel_read(&reporter->channel, true) || !channel_next(&reporter->channel, &command))
		return;
	reporter->wants_sp = command.id;
	dispatcher.executor = setup->steps ? stepper_create(reporter) : translator_create(reporter);
	reporter_done(reporter, start(&dispatcher, setup), 0);
	serve(&dispatcher, signal_fd);
	stop(&dispatcher);
}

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
	AUTO_FREE char *stat = file_text("/proc/self/stat");
	char *field = strrchr(stat, ')');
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
