#include "engine/ptrace/timer.h"

#include <poll.h>
#include <sched.h>

#include "base/clock.h"
#include "base/punctual.h"
#include "base/spin.h"
#include "engine/ptrace/code_check.h"
#include "record/waits.h"
#include "record/watch.h"
#include "target/memory.h"

#define LONGEST_PAUSE_NS (20 * NS_PER_MS)
// Older CPU time was probably spent elsewhere, and counts as unseen.
#define MOST_PERIODS_IN_SAMPLE 32
#define SHORTEST_SLEEP_NS 100000
#define FEW_THREADS 16
// A thread that has earned a sample is looked at in every round for this long.
#define BUSY_NS (250 * NS_PER_MS)

struct timed_thread {
	struct meter meter;
	struct activity activity; // at the last look
	uint64_t sampled_ns; // the part of its CPU time that is accounted for
	uint64_t asleep_ns; // time_asleep() after our last stop
	uint64_t sleeps; // its count of them then, our stops included
	bool has_slept; // since its last sample
	bool was_running;
	uint64_t interrupted_ns; // while we await its stop
	uint64_t asleep_before_ns; // time_asleep() at that moment, which can only be too much
	uint64_t busy_ns; // when it last had a sample due
	uint64_t active_ns; // when it was last seen to have run
	int cpu;
};

struct timer {
	struct watch watch;
	struct code_check code;
	struct waits *waits; // with --wall
	uint32_t event;
	uint64_t period_ns, due_ns, round;
	bool is_sampling; // a command counts from its exec
	bool is_behind; // stops are left for which no SIGCHLD will come
	struct id_list running, idle; // those to look at in this round
	struct spin spin;
	uint64_t cpu_ns, samples, stops;
};

static struct timed_thread *thread_of(struct tracee *tracee)
{
	if (tracee->data)
		return tracee->data;
	struct timed_thread *thread = tracee->data = xcalloc(1, sizeof(*thread));
	meter_init(&thread->meter, tracee->pid, tracee->tid);
	return thread;
}

static void forget_thread(struct tracee *tracee)
{
	if (tracee->data)
		meter_deinit(&((struct timed_thread *)tracee->data)->meter);
	free(TAKE(tracee->data));
}

static void count_from_now(struct tracee *tracee)
{
	struct timed_thread *thread = thread_of(tracee);
	meter_activity(&thread->meter, &thread->activity);
	thread->sampled_ns = thread->activity.running_ns;
	thread->was_running = true;
}

static uint64_t periods_owed(const struct timer *timer, const struct timed_thread *thread)
{
	int64_t owed_ns = (int64_t)(thread->activity.running_ns - thread->sampled_ns);
	return MAX(owed_ns + (int64_t)timer->period_ns / 2, 0) / timer->period_ns;
}

static bool update(struct timer *timer, struct timed_thread *thread)
{
	uint64_t before_ns = thread->activity.running_ns;
	bool lives = meter_activity(&thread->meter, &thread->activity);
	timer->cpu_ns += thread->activity.running_ns - before_ns;
	if (thread->activity.running_ns != before_ns && periods_owed(timer, thread))
		thread->busy_ns = now_ns();
	return lives;
}

static bool is_at_system_call(pid_t tid, uint64_t pc)
{
	const struct arch *arch = arch_native();
	uint8_t bytes[8];
	uint64_t start = pc - arch->syscall_size;
	struct code code = { { bytes, target_read(tid, start, bytes, 2UL * arch->syscall_size) },
			     start };
	return arch->follows_syscall(code, pc) ||
	       arch->follows_syscall(code, pc + arch->syscall_size);
}

static uint64_t time_asleep(const struct timed_thread *thread)
{
	return now_ns() - thread->activity.running_ns - thread->activity.queued_ns;
}

// A thread that was off the CPU when we interrupted it was either preempted, which is as good a
// moment as any, or in a wait, where it has used no time.
static bool was_in_wait(struct tracee *tracee, uint64_t runs_before, uint64_t pc)
{
	struct timed_thread *thread = tracee->data;
	thread->has_slept |= (int64_t)(time_asleep(thread) - thread->asleep_ns) > SHORTEST_SLEEP_NS;
	return thread->activity.runs != runs_before &&
	       (tracee_was_blocked(tracee) ||
		(thread->has_slept && is_at_system_call(tracee->tid, pc)));
}

// How long our stop has lasted. We know when we saw it, but it may have begun much earlier. If the
// thread has not slept of its own accord, all its time asleep since our last stop is this one.
static uint64_t time_stopped(const struct stop *stop, uint64_t asleep_ns)
{
	struct timed_thread *thread = stop->tracee->data;
	uint64_t time_ns = now_ns(), expected_sleeps = ++thread->sleeps;
	int64_t least_ns = MAX((int64_t)(asleep_ns - thread->asleep_before_ns),
			       (int64_t)(time_ns - stop->time_ns));
	int64_t most_ns = (int64_t)(asleep_ns - thread->asleep_ns);
	if (most_ns - least_ns < SHORTEST_SLEEP_NS)
		return MAX(least_ns, most_ns);
	thread->sleeps = meter_sleeps(&thread->meter);
	return thread->sleeps == expected_sleeps ?
		       MIN((uint64_t)most_ns, time_ns - thread->interrupted_ns) :
		       (uint64_t)least_ns;
}

// Call it before the thread is resumed, since that may cost us the CPU.
static void end_interruption(struct timer *timer, const struct stop *stop)
{
	struct timed_thread *thread = stop->tracee->data;
	if (stop->kind != STOP_INTERRUPT)
		update(timer, thread);
	uint64_t asleep_ns = time_asleep(thread);
	if (timer->waits)
		waits_excuse(timer->waits, stop->tracee->tid, time_stopped(stop, asleep_ns));
	thread->asleep_ns = asleep_ns;
	thread->interrupted_ns = 0;
}

static void take_sample(struct timer *timer, const struct stop *stop)
{
	struct recorder *recorder = timer->watch.recorder;
	struct timed_thread *thread = thread_of(stop->tracee);
	struct task_event event = watch_event(&timer->watch, stop);
	uint64_t runs_before = thread->activity.runs;
	struct raw_stack raw;
	if (!live_stack_of(&timer->watch.stack, stop->tracee, &raw) || !update(timer, thread))
		return;
	uint64_t periods = periods_owed(timer, thread);
	if (!periods || was_in_wait(stop->tracee, runs_before, raw.registers->pc))
		return;

	if (stop->time_ns - thread->interrupted_ns > SPIN_NS)
		code_check_refresh(&timer->code, &thread->meter, event.time_ns);
	struct thread *task = tasks_thread(&recorder->tasks, event);
	struct recorded_stack stack = recorder_stack(recorder, task, event.time_ns, &raw);
	if (stack.root != CAPTURE_ROOT_WHOLE &&
	    code_check_force(&timer->code, &thread->meter, event.time_ns) &&
	    live_stack_of(&timer->watch.stack, stop->tracee, &raw))
		stack = recorder_stack(recorder, task, event.time_ns, &raw);
	end_interruption(timer, stop);
	tracee_resume(stop->tracee);

	thread->has_slept = false;
	thread->sampled_ns += periods * timer->period_ns;
	periods = MIN(periods, MOST_PERIODS_IN_SAMPLE);
	struct capture_sample sample = {
		.time_ns = event.time_ns,
		.task = tasks_thread_id(&recorder->tasks, task),
		.cpu = thread->cpu,
		.event = timer->event,
		.weight = periods * timer->period_ns,
		.repeats = periods - 1,
	};
	recorder_sample(recorder, sample, stack);
	timer->samples += periods;
	timer->stops++;
}

static void handle(struct timer *timer, const struct stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct timed_thread *thread = thread_of(tracee);
	watch_follow(&timer->watch, stop);
	if (stop->kind == STOP_INTERRUPT && timer->waits)
		waits_at_stop(timer->waits, tracee);
	if (stop->kind == STOP_INTERRUPT && thread->interrupted_ns)
		take_sample(timer, stop);
	if (thread->interrupted_ns)
		end_interruption(timer, stop);

	// Amid a crowd of its new threads, it would otherwise wait long for a look.
	if (stop->kind == STOP_BIRTH && stop->birth.parent)
		thread_of(stop->birth.parent)->busy_ns = stop->time_ns;
	if (stop->kind == STOP_EXEC) {
		meter_deinit(&thread->meter);
		meter_init(&thread->meter, tracee->pid, tracee->tid);
		code_check_forget(&timer->code, tracee->pid);
		if (!timer->is_sampling)
			count_from_now(tracee);
		timer->is_sampling = true;
	} else if (stop->kind == STOP_DEATH || stop->kind == STOP_DETACHED) {
		if (tracee->tid == tracee->pid)
			code_check_forget(&timer->code, tracee->pid);
		forget_thread(tracee);
	}
}

// A flood of stops must not keep us from the clock or from signals.
static void handle_all(struct timer *timer)
{
	uint64_t deadline_ns = now_ns() + LONGEST_PAUSE_NS;
	timer->is_behind = false;
	for (const struct stop *stop;
	     !timer->is_behind && (stop = tracer_next(timer->watch.tracer));) {
		handle(timer, stop);
		timer->is_behind = stop->time_ns > deadline_ns;
	}
}

static bool is_running(struct timer *timer, struct tracee *tracee, uint64_t time_ns)
{
	struct timed_thread *thread = thread_of(tracee);
	struct activity before = thread->activity;
	struct thread_status status;
	if (thread->interrupted_ns || !update(timer, thread))
		return false;
	bool has_run = thread->activity.runs != before.runs ||
		       thread->activity.running_ns != before.running_ns;
	if ((!has_run && !thread->was_running) || !meter_status(&thread->meter, &status))
		return false;
	thread->active_ns = now_ns();
	thread->cpu = status.cpu;
	thread->was_running = status.state == 'R';
	tracee->seen_waiting.time_ns = status.state == 'S' ? thread->active_ns : 0;
	tracee->seen_waiting.runs = thread->activity.runs;
	tasks_rename(&timer->watch.recorder->tasks,
		     (struct task_event){ time_ns, tracee->pid, tracee->tid }, status.comm);
	return thread->was_running && (has_run || periods_owed(timer, thread));
}

// One at a time, so that no thread stands still while we attend to another.
static void sample_thread(struct timer *timer, pid_t tid)
{
	uint64_t time_ns = recorder_now_ns(timer->watch.recorder);
	struct tracee *tracee = tracer_find(timer->watch.tracer, tid);
	if (!tracee || !is_running(timer, tracee, time_ns))
		return;
	struct timed_thread *thread = tracee->data;
	code_check_refresh(&timer->code, &thread->meter, time_ns);
	thread->interrupted_ns = now_ns();
	thread->asleep_before_ns = time_asleep(thread);
	tracee_interrupt(tracee);
	if (thread->cpu == sched_getcpu() || !spin_begin(&timer->spin))
		return;
	do {
		handle_all(timer);
		tracee = tracer_find(timer->watch.tracer, tid);
	} while (spin_again(&timer->spin, !tracee || !thread_of(tracee)->interrupted_ns));
}

// A crowd of threads that may have woken must not hold up the samples of those that run. Whoever
// is passed over keeps its CPU time for a later round, which starts elsewhere.
static void sample_idle_threads(struct timer *timer)
{
	uint64_t deadline_ns = now_ns() + timer->period_ns / 3;
	size_t count = timer->idle.count, first = hash_u64(timer->round);
	for (size_t i = 0; i < count && (i < FEW_THREADS || now_ns() < deadline_ns); i++)
		sample_thread(timer, timer->idle.items[(first + i) % count]);
}

static void tick(struct timer *timer)
{
	struct tracer *tracer = timer->watch.tracer;
	uint64_t start_ns = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	size_t cursor = 0;
	timer->round++;
	timer->running.count = timer->idle.count = 0;
	if (timer->waits)
		waits_look(timer->waits);
	for (struct tracee *tracee; (tracee = tracer_each(tracer, &cursor));) {
		struct timed_thread *thread = thread_of(tracee);
		uint64_t idle_ns =
			thread->activity.runs ? start_ns - MIN(thread->active_ns, start_ns) : 0;
		if (thread->was_running || start_ns < thread->busy_ns + BUSY_NS)
			vector_push(&timer->running, tracee->tid);
		else if (meter_is_due(&thread->meter, idle_ns, timer->round, tracer_count(tracer)))
			vector_push(&timer->idle, tracee->tid);
	}
	vector_for_each(tid, &timer->running)
		sample_thread(timer, *tid);
	sample_idle_threads(timer);
	// We take at most half of a CPU, and never make up for lost rounds. Being preempted by a
	// thread that we have resumed is no cost: resting for that too would hide what it does
	// next.
	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	timer->due_ns = MAX(timer->due_ns + timer->period_ns, start_ns + 2 * cost_ns);
	if (timer->due_ns < start_ns + timer->period_ns / 4)
		timer->due_ns = start_ns + timer->period_ns;
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct timer *timer = (struct timer *)engine;
	size_t before = tracer_count(timer->watch.tracer);
	handle_all(timer);
	if (!timer->is_sampling)
		timer->due_ns = now_ns() + timer->period_ns;
	else if (now_ns() >= timer->due_ns)
		tick(timer);
	uint64_t time_ns = now_ns(), pause_ns = timer->due_ns - MIN(time_ns, timer->due_ns);
	if (timer->is_behind || tracer_count(timer->watch.tracer) < before)
		pause_ns = 0;
	struct timespec timeout = timespec_of(MIN(pause_ns, LONGEST_PAUSE_NS));
	return ppoll(&(struct pollfd){ .fd = wake_fd, .events = POLLIN }, 1, &timeout, NULL) > 0;
}

static void forget_threads(struct timer *timer)
{
	size_t cursor = 0;
	waits_destroy(TAKE(timer->waits));
	for (struct tracee *tracee; (tracee = tracer_each(timer->watch.tracer, &cursor));) {
		if (tracee->data)
			update(timer, tracee->data);
		forget_thread(tracee);
	}
}

static void stop(struct engine *engine, struct capture_end *end)
{
	struct timer *timer = (struct timer *)engine;
	const struct scope *scope = timer->watch.scope;
	forget_threads(timer);
	tracer_detach_all(timer->watch.tracer);

	end->cpu_ns = timer->cpu_ns;
	if (scope->kind == SCOPE_COMMAND && scope->launch->ended && !scope->no_inherit)
		end->cpu_ns = MAX(end->cpu_ns, scope->launch->user_ns + scope->launch->system_ns);
	end->unseen_ns = end->cpu_ns - MIN(timer->samples * timer->period_ns, end->cpu_ns);
	end->unseen_cause = "too brief for the timer to catch";
	if (timer->samples > 100 && timer->stops < timer->samples * 2 / 3)
		notes_add(
			&timer->watch.recorder->notes,
			"threads could be caught running only %.0f times a CPU second, so a stack "
			"often counts as several samples",
			(double)timer->stops * NS_PER_S /
				(double)(timer->samples * timer->period_ns));
}

static void destroy(struct engine *engine)
{
	struct timer *timer = (struct timer *)engine;
	forget_threads(timer);
	watch_deinit(&timer->watch);
	code_check_deinit(&timer->code);
	id_list_free(&timer->running);
	id_list_free(&timer->idle);
	free(timer);
}

static bool request_stop(void *context, const struct thread *thread)
{
	struct tracee *tracee = tracer_find(((struct timer *)context)->watch.tracer, thread->tid);
	if (tracee)
		tracee_interrupt(tracee);
	return tracee;
}

static void refresh_code(void *context, const struct thread *thread)
{
	struct timer *timer = context;
	struct tracee *tracee = tracer_find(timer->watch.tracer, thread->tid);
	if (tracee)
		code_check_refresh(&timer->code, &thread_of(tracee)->meter,
				   recorder_now_ns(timer->watch.recorder));
}

struct error *ptrace_timer_create(const struct sampling_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy };
	struct recorder *recorder = setup->recorder;
	if (setup->scope->cpus.count)
		return error_create(ENOTSUP, "leave out -C, and use `sonde report --by cpu`",
				    "ptrace cannot keep to some CPUs");
	struct timer *timer = xcalloc(1, sizeof(*timer));
	AUTO(engine_cleanup) struct engine *engine = &timer->watch.engine;
	engine->ops = &ops;
	timer->code.tasks = &recorder->tasks;
	timer->period_ns = NS_PER_S / setup->frequency_hz;
	timer->due_ns = now_ns();
	timer->is_sampling = setup->scope->kind != SCOPE_COMMAND;
	TRY(watch_init(&timer->watch, recorder, setup->scope,
		       (struct tracer_options){ .yields = true }));

	size_t cursor = 0;
	for (struct tracee *tracee;
	     timer->is_sampling && (tracee = tracer_each(timer->watch.tracer, &cursor));) {
		tasks_thread(&recorder->tasks, (struct task_event){ 0, tracee->pid, tracee->tid });
		count_from_now(tracee);
	}
	timer->event = CAPTURE_WRITE(recorder->writer, CAPTURE_EVENT,
				     .event = { setup->wall ? "wall-clock" : "cpu-clock",
						"nanoseconds", setup->frequency_hz });
	if (setup->wall)
		timer->waits =
			waits_create((struct waits_setup){ recorder, timer->event, timer->period_ns,
							   request_stop, refresh_code, timer });
	become_punctual();
	*ret = TAKE(engine);
	return NULL;
}
