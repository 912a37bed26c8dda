#include "engine/exact/loop.h"

#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "engine/exact/follower.h"
#include "target/conflict.h"

#define PUMP_MS 20
#define SPARE_MEMORY MIB(4)
#define STRICT_OVERCOMMIT 2
// For a thread that is outside, such as the parent of a vfork, to answer an interrupt.
#define ANSWER_PATIENCE_NS (100 * NS_PER_MS)

#define for_each_task(task, follower)                                                     \
	for (size_t cursor_ = 0, more_ = 1; more_;)                                       \
		for (struct task *task = next_task(follower, &cursor_); (more_ = !!task); \
		     task = next_task(follower, &cursor_))

static struct task *next_task(struct follower *follower, size_t *cursor)
{
	struct tracee *tracee = tracer_each(follower->watch.tracer, cursor);
	return tracee ? task_of(tracee) : NULL;
}

// With a `spin` that has begun, it waits for one until that ends.
static bool handle_one(struct follower *follower, struct spin *spin)
{
	const struct stop *stop;
	do
		stop = tracer_next(follower->watch.tracer);
	while (spin && spin_again(spin, stop));
	if (stop)
		follower_handle(follower, stop);
	return stop;
}

static bool has_halted(struct follower *follower, bool is_patient)
{
	for_each_task(task, follower) {
		if (task->is_inside || task->is_in_trap ||
		    (is_patient && !task->is_held && !task->is_dying))
			return false;
	}
	return true;
}

static void resume(struct follower *follower)
{
	for_each_task(task, follower) {
		if (task->tracee->conflict || (task->request && task->is_held))
			continue;
		if (!task->is_held) {
			if (!task->is_dying)
				tracee_interrupt(task->tracee);
			continue;
		}
		task->is_held = false;
		follower_dispatch(follower, task);
		if (!task->is_held)
			tracee_resume(task->tracee);
	}
}

static void handle_one_or_doze(struct follower *follower)
{
	if (!handle_one(follower, NULL))
		nanosleep(&(struct timespec){ .tv_nsec = 100 * NS_PER_US }, NULL);
}

// Marks the threads that are inside, and in a wait that no interrupt ends.
static bool find_stuck(struct follower *follower)
{
	bool found = false;
	for_each_task(task, follower) {
		task->is_stuck = task->is_inside && proc_state(task->tracee->tid) == 'D';
		found |= task->is_stuck;
	}
	return found;
}

// False if some thread is stuck.
static bool try_to_halt(struct follower *follower)
{
	for (uint64_t start_ns = now_ns(), asked_ns = 0;; handle_one_or_doze(follower)) {
		bool is_patient = now_ns() - start_ns < ANSWER_PATIENCE_NS;
		if (has_halted(follower, is_patient))
			return true;
		if (now_ns() - asked_ns <= 2 * NS_PER_MS)
			continue;
		if (!is_patient && find_stuck(follower))
			return false;
		// Any other stop uses an interrupt up.
		for_each_task(task, follower) {
			if (!task->is_held &&
			    !(task->is_inside && follower->executor->stops_often &&
			      proc_state(task->tracee->tid) == 'R'))
				tracee_interrupt(task->tracee);
		}
		asked_ns = now_ns();
	}
}

static bool has_stuck(struct follower *follower)
{
	for_each_task(task, follower) {
		if (task->is_stuck && task->is_inside)
			return true;
	}
	return false;
}

// Afterwards no thread is inside the executor, and nearly all are held. One that is stuck may be
// waiting for another, such as a FUSE server, so the rest go on until it is out.
static void halt(struct follower *follower)
{
	follower->is_halting = true;
	while (!try_to_halt(follower)) {
		follower->is_halting = false;
		resume(follower);
		while (has_stuck(follower))
			handle_one_or_doze(follower);
		follower->is_halting = true;
	}
	while (handle_one(follower, NULL))
		continue;
	for_each_task(task, follower)
		task->is_stuck = false;
	follower->is_halting = false;
}

// Those that can tidy up go last.
static void release_all(struct follower *follower)
{
	for_each_task(task, follower) {
		if (!task->is_held)
			follower_release(follower, task, false);
	}
	for_each_task(task, follower)
		follower_release(follower, task, true);
	follower->needs_restart = false;
}

// With all threads held. They stay so until the call has returned.
static void make_native_call(struct follower *follower, struct task *task)
{
	pid_t tid = task->tracee->tid;
	if (!task_is_followed(task))
		return;
	follower_remove_cache(follower, task);
	task->is_in_native_call = true;
	task->is_held = false;
	tracee_resume(task->tracee);
	follower->is_halting = true;
	for (struct tracee *tracee; (tracee = tracer_find(follower->watch.tracer, tid)) &&
				    task_of(tracee)->is_in_native_call &&
				    !task_of(tracee)->is_dying;)
		handle_one_or_doze(follower);
	follower->is_halting = false;
}

// With all threads held. `caller` is at the entry of its call.
static void yield(struct follower *follower, struct task *caller)
{
	struct conflict conflict =
		conflict_at_call(caller->tracee->tid, caller->call_number, caller->call_args);
	struct tracee *named =
		conflict.reason ? tracer_find(follower->watch.tracer, conflict.tid) : NULL;
	if (!named)
		return;
	for_each_task(task, follower) {
		if (task->tracee == named ||
		    (conflict.is_whole_process && task->tracee->pid == named->pid))
			follower_release(follower, task, task->is_held);
	}
	feed_gap(follower->feed, named, false, conflict.reason);
	tracee_yield(caller->tracee);
}

static struct task *find_request(struct follower *follower)
{
	for_each_task(task, follower) {
		if (task->request && task->is_held)
			return task;
	}
	return NULL;
}

// Each step may end tasks, so none is remembered from one to the next.
static void grant_requests(struct follower *follower)
{
	halt(follower);
	follower->has_requests = false;
	for (struct task *task; (task = find_request(follower));) {
		enum request request = task->request;
		task->request = REQUEST_NONE;
		(request == REQUEST_YIELD ? yield : make_native_call)(follower, task);
	}
	resume(follower);
}

static void switch_to(struct follower *follower, bool on)
{
	if (follower->is_on == on)
		return;
	halt(follower);
	release_all(follower);
	follower->is_on = on;
	resume(follower);
}

static void flush(struct follower *follower, bool drops)
{
	halt(follower);
	for_each_task(task, follower) {
		if (!task_is_followed(task))
			continue;
		executor_flush(follower->executor, task);
		feed_flush(&task->stream, drops);
	}
	resume(follower);
}

static void feed_logs(struct follower *follower)
{
	for_each_task(task, follower) {
		if (task_is_followed(task) && !task->is_inside && !task->is_in_trap)
			executor_flush(follower->executor, task);
	}
}

// The target needs one, and the sink another.
static bool has_cpu_to_spare(const struct follower *follower)
{
	return follower->cpus > 2 || !feed_backlog(follower->feed);
}

// Stops come in bursts, and going to sleep between two would double their cost.
static bool handle_another(struct follower *follower)
{
	return has_cpu_to_spare(follower) && spin_begin(&follower->spin) &&
	       handle_one(follower, &follower->spin);
}

static void end_graces(struct follower *follower)
{
	follower->grace_ends_ns = 0;
	for_each_task(task, follower) {
		if (task->deferred && !follower->executor->stops_often)
			tracee_interrupt(task->tracee);
	}
}

static bool is_limited(int resource)
{
	struct rlimit limit;
	return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

// Otherwise the kernel grants any allocation, and kills sonde if memory runs out.
static bool memory_is_limited(void)
{
	return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) ||
	       file_read_number("/proc/sys/vm/overcommit_memory", 0) == STRICT_OVERCOMMIT;
}

// A failed allocation would end us in the middle of a stop. So there has to be room for the next
// stop beforehand, in which each table may double.
static bool has_memory_to_spare(void)
{
	struct mallinfo2 heap = mallinfo2();
	size_t size = SPARE_MEMORY + 2 * (heap.arena + heap.hblkhd);
	void *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return room != MAP_FAILED && munmap(room, size) == 0;
}

// Why we cannot go on following, or NULL.
static struct error *find_failure(const struct follower *follower)
{
	const struct error *failure = tracer_failure(follower->watch.tracer);
	if (failure)
		return error_create(failure->code, failure->remedy, "%s", failure->cause);
	if (follower->is_memory_limited && !has_memory_to_spare())
		return error_create(ENOMEM, NULL, "out of memory");
	return NULL;
}

// Returns false once there is nothing to do.
static bool do_something(struct follower *follower, bool expects_stop)
{
	struct error *failure = follower->is_on ? find_failure(follower) : NULL;
	if (failure) {
		feed_failed(follower->feed, failure);
		switch_to(follower, false);
	}
	if (follower->has_requests)
		grant_requests(follower);
	if (follower->grace_ends_ns && now_ns() >= follower->grace_ends_ns)
		end_graces(follower);
	if (follower->needs_restart) {
		halt(follower);
		release_all(follower);
		resume(follower);
	}
	return handle_one(follower, NULL) || (expects_stop && handle_another(follower));
}

// Handles stops for a while, and then waits for the next or for a command. False after a SIGTERM.
static bool pump(struct follower *follower, int signal_fd)
{
	struct feed *feed = follower->feed;
	uint64_t deadline_ns = now_ns() + PUMP_MS * NS_PER_MS;
	bool is_busy = do_something(follower, false);
	while (is_busy && now_ns() < deadline_ns)
		is_busy = do_something(follower, true);
	if (is_busy || !tracer_count(follower->watch.tracer) || now_ns() >= follower->send_due_ns) {
		channel_flush(&feed->channel, -1);
		follower->send_due_ns = now_ns() + PUMP_MS * NS_PER_MS;
	}
	struct pollfd fds[] = { { signal_fd, POLLIN }, { feed->channel.fd, POLLIN } };
	is_busy |= feed->has_command || !channel_is_open(&feed->channel);
	poll(fds, ARRAY_LEN(fds), is_busy ? 0 : follower->grace_ends_ns ? 1 : PUMP_MS);
	feed->is_readable = fds[1].revents;

	struct signalfd_siginfo signals[2] = { 0 };
	return !fds[0].revents || read(signal_fd, signals, sizeof(signals)) <= 0 ||
	       (signals[0].ssi_signo != SIGTERM && signals[1].ssi_signo != SIGTERM);
}

static struct error *start(struct follower *follower, const struct exact_setup *setup)
{
	follower->awaits_exec = setup->scope->kind == SCOPE_COMMAND;
	TRY(watch_init(&follower->watch, NULL, setup->scope,
		       (struct tracer_options){ .expects_floods = true }));
	follower->is_memory_limited = memory_is_limited();
	if (follower->awaits_exec || setup->starts_off) {
		follower->is_on = !setup->starts_off;
		resume(follower); // a first stop gives each thread its pace
	} else {
		switch_to(follower, true);
	}
	return NULL;
}

// Returns when it is time to stop.
static void serve(struct follower *follower, int signal_fd)
{
	struct feed *feed = follower->feed;
	do {
		for (struct message command; feed_next_command(feed, &command);) {
			if (command.kind == COMMAND_STOP) {
				follower->was_told_to_stop = true;
				return;
			}
			if (command.kind == COMMAND_SWITCH)
				switch_to(follower, command.id);
			else if (command.kind == COMMAND_FLUSH)
				flush(follower, command.id);
			else
				feed_logs(follower);
			feed_done(feed, NULL, 0);
		}
	} while (channel_is_open(&feed->channel) && pump(follower, signal_fd));
}

// A leader that has exited before its other threads needs nothing from us.
static bool has_live_tracee(const struct tracer *tracer)
{
	size_t cursor = 0;
	for (const struct tracee *tracee; (tracee = tracer_each(tracer, &cursor));) {
		if (!proc_thread_has_ended(tracee->tid))
			return true;
	}
	return false;
}

static void stop(struct follower *follower)
{
	struct tracer *tracer = follower->watch.tracer;
	switch_to(follower, false);
	if (follower->has_requests)
		grant_requests(follower);
	for_each_task(task, follower) {
		follower_release(follower, task, false);
		free(TAKE(task->tracee->data));
	}
	tracer_detach_all(tracer);
	if (follower->was_told_to_stop)
		feed_done(follower->feed, NULL, has_live_tracee(tracer));
	channel_flush(&follower->feed->channel, -1);
	if (!has_live_tracee(tracer))
		return;
	// A thread that sleeps in the kernel, such as the parent of a vfork, is still bound to us.
	close(STDERR_FILENO);
	while (has_live_tracee(tracer)) {
		if (!tracer_next(tracer))
			poll(NULL, 0, PUMP_MS);
	}
}

void loop_run(const struct exact_setup *setup, struct feed *feed)
{
	struct follower follower = { .feed = feed, .cpus = usable_cpus() };
	struct message command;
	sigset_t wanted;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGTERM);
	signal(SIGCHLD, SIG_DFL); // if it is ignored, the kernel sends none for a stop
	AUTO_CLOSE int signal_fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	if (!channel_read(&feed->channel, true) || !channel_next(&feed->channel, &command))
		return;
	feed->wants_sp = command.id;
	follower.executor = setup->steps ? stepper_create(feed) : translating_create(feed);
	feed_done(feed, start(&follower, setup), 0);
	serve(&follower, signal_fd);
	stop(&follower);
	follower.executor->ops->destroy(follower.executor);
	space_map_free(&follower.spaces);
	id_map_free(&follower.ptrace_uses);
}
