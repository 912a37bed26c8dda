// The loop over stops, and the switches that act on all threads at once.
#include "engine/exact/engine.h"

#include <poll.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "engine/exact/follower.h"

#define PUMP_MS 20
// For a thread that is outside, such as the parent of a vfork, to answer an interrupt.
#define ANSWER_PATIENCE_NS (100 * NS_PER_MS)

#define CHECKPOINT_PERIOD_NS (500 * NS_PER_MS)
#define RUN_TIME_PER_CHECKPOINT_TIME 30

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
	run_sink_unlock(follower->executor->sink);
	do
		stop = tracer_next(follower->watch.tracer);
	while (spin && spin_again(spin, stop));
	run_sink_lock(follower->executor->sink);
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
			follower_release(follower, task, NULL);
	}
	for_each_task(task, follower)
		follower_release(follower, task, task->tracee);
	follower->needs_restart = false;
}

void exact_switch(struct engine *engine, bool on)
{
	struct follower *follower = (struct follower *)engine;
	if (follower->is_on == on)
		return;
	halt(follower);
	release_all(follower);
	follower->is_on = on;
	resume(follower);
}

void exact_flush(struct engine *engine, bool drops)
{
	struct follower *follower = (struct follower *)engine;
	struct executor *executor = follower->executor;
	halt(follower);
	for_each_task(task, follower) {
		if (!task->stream)
			continue;
		executor_flush(executor, task);
		executor->sink->ops->flush(task->stream, drops);
	}
	resume(follower);
}

// Puts what has been gathered where it survives a kill. No thread is interrupted for this: one that
// is inside soon fills its log. The period grows with the run, so that the capture grows only with
// the logarithm of its length, and with the time that the last checkpoint took.
static void checkpoint(struct follower *follower)
{
	struct executor *executor = follower->executor;
	struct recorder *recorder = follower->watch.recorder;
	if (recorder_now_ns(recorder) < follower->checkpoint_due_ns)
		return;
	if (executor->ops->drain)
		executor->ops->drain(executor);
	uint64_t start_ns = recorder_now_ns(recorder);
	for_each_task(task, follower) {
		if (task->stream && !task->is_inside && !task->is_in_trap)
			executor_flush(executor, task);
		if (task->stream && executor->sink->ops->checkpoint)
			executor->sink->ops->checkpoint(task->stream);
	}
	uint64_t end_ns = recorder_now_ns(recorder);
	uint64_t period_ns = MAX(CHECKPOINT_PERIOD_NS, end_ns / 8);
	follower->checkpoint_due_ns =
		end_ns + MAX(period_ns, RUN_TIME_PER_CHECKPOINT_TIME * (end_ns - start_ns));
}

struct exact_status exact_status(const struct engine *engine)
{
	const struct follower *follower = (const struct follower *)engine;
	return (struct exact_status){ follower->is_on, follower->has_refused };
}

// The target needs one, and the executor's thread another.
static bool has_cpu_to_spare(const struct follower *follower)
{
	struct executor *executor = follower->executor;
	return follower->cpus > 2 || !executor->ops->is_busy || !executor->ops->is_busy(executor);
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

// Returns false once there is nothing to do.
static bool do_something(struct follower *follower, bool expects_stop)
{
	if (follower->grace_ends_ns && now_ns() >= follower->grace_ends_ns)
		end_graces(follower);
	if (follower->needs_restart) {
		halt(follower);
		release_all(follower);
		resume(follower);
	}
	return handle_one(follower, NULL) || (expects_stop && handle_another(follower));
}

// The caller consumes the SIGCHLD that ends our wait, so we look for stops first and wait second.
static bool pump(struct engine *engine, int wake_fd)
{
	struct follower *follower = (struct follower *)engine;
	size_t tracees = tracer_count(follower->watch.tracer);
	uint64_t deadline_ns = now_ns() + PUMP_MS * NS_PER_MS;
	bool is_busy = do_something(follower, false);
	while (is_busy && now_ns() < deadline_ns)
		is_busy = do_something(follower, true);
	is_busy |= tracer_count(follower->watch.tracer) < tracees;
	checkpoint(follower);
	int wait_ms = is_busy ? 0 : follower->grace_ends_ns ? 1 : PUMP_MS;
	run_sink_unlock(follower->executor->sink);
	bool is_woken = poll(&(struct pollfd){ .fd = wake_fd, .events = POLLIN }, 1, wait_ms) > 0;
	run_sink_lock(follower->executor->sink);
	return is_woken;
}

static void stop(struct engine *engine, struct capture_end *end UNUSED)
{
	struct follower *follower = (struct follower *)engine;
	exact_switch(engine, false);
	for_each_task(task, follower) {
		follower_release(follower, task, NULL);
		free(TAKE(task->tracee->data));
	}
	tracer_detach_all(follower->watch.tracer);
}

static void destroy(struct engine *engine)
{
	struct follower *follower = (struct follower *)engine;
	stop(engine, NULL);
	watch_deinit(&follower->watch);
	struct run_sink *sink = follower->executor->sink;
	follower->executor->ops->destroy(follower->executor);
	run_sink_unlock(sink);
	space_map_free(&follower->spaces);
	free(follower);
}

struct error *exact_create(const struct exact_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy };
	struct follower *follower = xcalloc(1, sizeof(*follower));
	AUTO(engine_cleanup) struct engine *engine = &follower->watch.engine;
	engine->ops = &ops;
	follower->cpus = usable_cpus();
	follower->checkpoint_due_ns = CHECKPOINT_PERIOD_NS;
	setup->recorder->flush_period_ns = CHECKPOINT_PERIOD_NS / 2;
	run_sink_lock(setup->sink);
	follower->executor =
		setup->steps ? stepper_create(setup->sink) : translating_create(setup->sink);
	follower->awaits_exec = setup->scope->kind == SCOPE_COMMAND;
	TRY(watch_init(&follower->watch, setup->recorder, setup->scope,
		       (struct tracer_options){ .expects_floods = true }));
	if (follower->awaits_exec)
		follower->is_on = !setup->starts_off;
	else
		exact_switch(engine, !setup->starts_off);
	*ret = TAKE(engine);
	return NULL;
}
