#include "engine/exact/loop.h"

#include <malloc.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/shortage.h"
#include "engine/exact/halt.h"

#define PUMP_MS 20
#define SPARE_MEMORY MIB(4)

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
	       follower_handle_next(follower, &follower->spin);
}

static void end_graces(struct follower *follower)
{
	follower->grace_ends_ns = 0;
	for_each_task(task, follower) {
		if (task->deferred && !follower->executor->stops_often)
			tracee_interrupt(task->tracee);
	}
}

// A failed allocation would end us in the middle of a stop. So there has to be room for the next
// stop beforehand, in which each table may double.
static bool has_memory_to_spare(void)
{
	struct mallinfo2 heap = mallinfo2();
	return shortage_has_room(SPARE_MEMORY + 2 * (heap.arena + heap.hblkhd));
}

// Why we cannot go on following, or NULL.
static struct error *find_failure(const struct follower *follower)
{
	const struct error *failure = tracer_failure(follower->watch.tracer);
	if (failure)
		return error_create(failure->code, failure->remedy, "%s", failure->cause);
	if (follower->is_memory_limited && !has_memory_to_spare())
		return error_create(ENOMEM, shortage_remedy(ENOMEM), "out of memory");
	return NULL;
}

// Returns false once there is nothing to do.
static bool do_something(struct follower *follower, bool expects_stop)
{
	struct error *failure = follower->is_on ? find_failure(follower) : NULL;
	if (failure) {
		feed_failed(follower->feed, failure);
		halt_and_switch(follower, false);
	}
	if (follower->has_requests)
		halt_and_grant_requests(follower);
	if (follower->grace_ends_ns && now_ns() >= follower->grace_ends_ns)
		end_graces(follower);
	if (follower->needs_restart)
		halt_and_restart(follower);
	return follower_handle_next(follower, NULL) || (expects_stop && handle_another(follower));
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
	follower->is_memory_limited = shortage_limits_memory();
	if (follower->awaits_exec || setup->starts_off) {
		follower->is_on = !setup->starts_off;
		for_each_task(task, follower)
			tracee_interrupt(task->tracee); // its first stop gives it its pace
	} else {
		halt_and_switch(follower, true);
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
				halt_and_switch(follower, command.id);
			else if (command.kind == COMMAND_FLUSH)
				halt_and_flush(follower, command.id);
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
	halt_and_switch(follower, false);
	if (follower->has_requests)
		halt_and_grant_requests(follower);
	for_each_task(task, follower) {
		follower_release(follower, task, false);
		free(TAKE(task->tracee->data));
	}
	feed_left_short(follower->feed, tracer_detach_all(tracer));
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
