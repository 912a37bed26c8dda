#include "engine/ptrace/timer.h"

#include <poll.h>
#include <sched.h>

#include "base/clock.h"
#include "base/low_latency.h"
#include "base/spin.h"
#include "engine/ptrace/maps_poller.h"
#include "engine/ptrace/time_account.h"
#include "record/stacks/stops.h"
#include "record/stacks/waits.h"
#include "record/tasks/ptrace_watch.h"
#include "target/procfs/memory.h"

#define LONGEST_PAUSE_NS (20 * NS_PER_MS)
// The most CPU time that a thread needs to return to a wait that our stop interrupted.
#define WAIT_REENTRY_NS (200 * NS_PER_US)
#define MIN_IDLE_POLLS 16
// After a sample was due, a thread is polled in every round for this long.
#define BUSY_NS (250 * NS_PER_MS)

struct timed_thread {
	struct thread_stats stats;
	struct activity activity; // at the last poll
	struct unsampled_time unsampled;
	struct stop_history stops;
	struct stack_span span;
	bool has_slept; // and has not been seen at work since
	uint64_t running_at_stop_ns; // its CPU time at our last stop
	bool was_running;
	uint64_t busy_ns; // when it last had a sample due
	uint64_t active_ns; // when it was last seen to have run
	int cpu;
};

struct timer {
	struct watch watch;
	struct maps_poller maps;
	struct waits *waits; // with --wall
	uint32_t event;
	uint64_t period_ns, due_ns, round;
	bool is_sampling; // a command counts from its exec
	bool is_behind; // stops are pending for which no SIGCHLD will come
	struct id_list running, idle; // the threads to poll in this round
	struct spin spin;
	struct time_account account;
	uint64_t stops, stopped_ns;
};

static struct timed_thread *thread_of(struct tracee *tracee)
{
	if (tracee->data)
		return tracee->data;
	struct timed_thread *thread = tracee->data = xcalloc(1, sizeof(*thread));
	thread_stats_init(&thread->stats, tracee->pid, tracee->tid);
	thread->unsampled.polled_ns = now_ns();
	return thread;
}

static void forget_thread(struct timer *timer, struct tracee *tracee)
{
	AUTO_FREE struct timed_thread *thread = TAKE(tracee->data);
	if (!thread)
		return;
	time_account_end_thread(&timer->account, &thread->unsampled);
	thread_stats_deinit(&thread->stats);
}

static void count_from_now(struct tracee *tracee)
{
	struct timed_thread *thread = thread_of(tracee);
	thread_activity(&thread->stats, &thread->activity);
	thread->was_running = true;
}

static uint64_t periods_due(const struct timer *timer, const struct timed_thread *thread)
{
	return time_account_periods_due(&timer->account, &thread->unsampled);
}

static bool update(struct timer *timer, struct timed_thread *thread)
{
	uint64_t before_ns = thread->activity.running_ns;
	bool lives = thread_activity(&thread->stats, &thread->activity);
	uint64_t ran_ns = thread->activity.running_ns - MIN(before_ns, thread->activity.running_ns);
	time_account_add(&timer->account, &thread->unsampled, thread->stats.pid, ran_ns);
	if (ran_ns && periods_due(timer, thread))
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

// A thread that was off the CPU when we interrupted it was either preempted, which makes a fair
// sample, or in a wait, where it has used no CPU time.
static bool was_in_wait(struct tracee *tracee, uint64_t runs_before, uint64_t pc)
{
	struct timed_thread *thread = tracee->data;
	bool was_blocked = tracee_was_blocked(tracee);
	if (lacks_schedstat())
		return was_blocked;
	if (thread->activity.running_ns - thread->running_at_stop_ns > WAIT_REENTRY_NS)
		thread->has_slept = false;
	if (thread->activity.runs == runs_before ||
	    (!was_blocked && !is_at_system_call(tracee->tid, pc)))
		return false;
	// A long transfer that we cut short looks blocked too.
	if (was_blocked || stops_was_asleep(&thread->stops, &thread->activity))
		thread->has_slept |= stops_has_slept(&thread->stops, &thread->stats, tracee);
	return thread->has_slept;
}

// Call it before the thread is resumed, since that may cost us the CPU.
static void end_interruption(struct timer *timer, const struct stop *stop)
{
	struct timed_thread *thread = stop->tracee->data;
	if (!stop->tracee->is_stopped) {
		thread->stops.asked_ns = 0;
		return;
	}
	if (stop->kind != STOP_INTERRUPT)
		update(timer, thread);
	uint64_t stopped_ns = stops_end(&thread->stops, &thread->stats, &thread->activity, stop);
	thread->running_at_stop_ns = thread->activity.running_ns;
	timer->stopped_ns += stopped_ns;
	if (timer->waits)
		waits_exclude_stop(timer->waits, stop->tracee->tid, stopped_ns);
}

static void resume(struct timer *timer, const struct stop *stop)
{
	end_interruption(timer, stop);
	tracee_resume(stop->tracee);
}

// Resumes the thread as early as it can.
static struct recorded_stack unwind_and_resume(struct timer *timer, const struct stop *stop,
					       struct thread *task, struct raw_stack *raw)
{
	struct recorder *recorder = timer->watch.recorder;
	struct timed_thread *thread = stop->tracee->data;
	uint64_t time_ns = watch_event(&timer->watch, stop).time_ns, start_ns = 0;
	bool is_copied = live_stack_copy(&timer->watch.stack, thread->span, raw);
	if (is_copied) {
		resume(timer, stop);
		start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	struct recorded_stack stack = recorder_stack(recorder, task, time_ns, raw);
	if (stack.root != CAPTURE_ROOT_WHOLE &&
	    maps_poller_force(&timer->maps, &thread->stats, time_ns) &&
	    (is_copied || live_stack_of(&timer->watch.stack, stop->tracee, raw)))
		stack = recorder_stack(recorder, task, time_ns, raw);
	stack_span_update(&thread->span, raw, &stack);
	if (is_copied)
		stops_charge_unwinding(&thread->stops,
				       clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
	else
		resume(timer, stop);
	return stack;
}

static void take_sample(struct timer *timer, const struct stop *stop)
{
	struct recorder *recorder = timer->watch.recorder;
	struct timed_thread *thread = thread_of(stop->tracee);
	struct task_time event = watch_event(&timer->watch, stop);
	uint64_t runs_before = thread->activity.runs;
	struct raw_stack raw;
	if (!live_stack_of(&timer->watch.stack, stop->tracee, &raw) || !update(timer, thread))
		return;
	if (!periods_due(timer, thread))
		return;
	if (was_in_wait(stop->tracee, runs_before, raw.registers->pc)) {
		thread->unsampled.was_seen_asleep = true;
		return;
	}

	if (stop->time_ns - thread->stops.asked_ns > SPIN_NS)
		maps_poller_refresh(&timer->maps, &thread->stats, event.time_ns);
	struct thread *task = tasks_thread(&recorder->tasks, event);
	struct recorded_stack stack = unwind_and_resume(timer, stop, task, &raw);
	thread->has_slept = false;
	uint64_t periods = time_account_take_sample(&timer->account, &thread->unsampled);
	struct capture_sample sample = {
		.time_ns = event.time_ns,
		.task = tasks_thread_id(&recorder->tasks, task),
		.cpu = thread->cpu,
		.event = timer->event,
		.weight = periods * timer->period_ns,
		.repeats = periods - 1,
	};
	recorder_sample(recorder, sample, stack);
	timer->stops++;
}

static void handle(struct timer *timer, const struct stop *stop)
{
	struct tracee *tracee = stop->tracee;
	struct timed_thread *thread = thread_of(tracee);
	watch_follow(&timer->watch, stop);
	if (stop->kind == STOP_INTERRUPT && timer->waits)
		waits_at_stop(timer->waits, stop);
	if (stop->kind == STOP_INTERRUPT && thread->stops.asked_ns)
		take_sample(timer, stop);
	if (thread->stops.asked_ns)
		end_interruption(timer, stop);

	// A parent of many new threads would otherwise wait long for its next poll.
	if (stop->kind == STOP_BIRTH && stop->birth.parent)
		thread_of(stop->birth.parent)->busy_ns = stop->time_ns;
	if (stop->kind == STOP_BIRTH && tracee->tid == tracee->pid)
		time_account_add_process(&timer->account, tracee->pid, true);
	if (stop->kind == STOP_BIRTH && timer->waits)
		waits_birth(timer->waits, watch_event(&timer->watch, stop));
	if (stop->kind == STOP_EXEC) {
		thread_stats_deinit(&thread->stats);
		thread_stats_init(&thread->stats, tracee->pid, tracee->tid);
		maps_poller_forget(&timer->maps, tracee->pid);
		if (!timer->is_sampling) {
			count_from_now(tracee);
			time_account_add_process(&timer->account, tracee->pid, false);
			timer->account.before_exec_ns = thread->activity.running_ns;
		}
		timer->is_sampling = true;
	} else if (stop->kind == STOP_DEATH || stop->kind == STOP_DETACHED) {
		if (tracee->tid == tracee->pid)
			maps_poller_forget(&timer->maps, tracee->pid);
		// A thread that calls exec takes the leader's id before we learn of it, so the
		// leader's latest times may be that thread's.
		if (stop->kind == STOP_DEATH && stop->is_replaced)
			time_account_retract(&timer->account, &thread->unsampled, tracee->pid);
		if (stop->kind == STOP_DETACHED && tracee->conflict)
			time_account_detach(&timer->account, tracee->pid);
		if (timer->waits)
			waits_exit(timer->waits, watch_event(&timer->watch, stop));
		forget_thread(timer, tracee);
	}
}

static void read_last_times(void *context, struct tracee *tracee)
{
	struct timer *timer = context;
	if (!timer->is_sampling || !tracee->data)
		return;
	uint64_t process_ns = tracee->tid == tracee->pid ? process_cpu_ns(tracee->pid) : 0;
	update(timer, tracee->data);
	if (process_ns)
		time_account_end_process(&timer->account, tracee->pid, process_ns);
	if (timer->waits)
		waits_exit(timer->waits, (struct task_time){ recorder_now_ns(timer->watch.recorder),
							     tracee->pid, tracee->tid });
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
	thread->unsampled.is_postponed |= !stops_allowed(&thread->stops);
	if (thread->stops.asked_ns || !stops_allowed(&thread->stops) || !update(timer, thread))
		return false;
	bool has_run = thread->activity.runs != before.runs ||
		       thread->activity.running_ns != before.running_ns;
	// Coarse times stand still between ticks, so a thread with a sample due may be running.
	thread->was_running |= lacks_schedstat() && periods_due(timer, thread);
	if ((!has_run && !thread->was_running) || !thread_read_stat(&thread->stats, &status))
		return false;
	thread->active_ns = now_ns();
	thread->cpu = status.cpu;
	thread->was_running = status.state == 'R';
	thread->unsampled.was_seen_asleep |= !thread->was_running;
	tracee->seen_waiting.time_ns =
		status.state == 'S' && !lacks_schedstat() ? thread->active_ns : 0;
	tracee->seen_waiting.runs = thread->activity.runs;
	tasks_rename(&timer->watch.recorder->tasks,
		     (struct task_time){ time_ns, tracee->pid, tracee->tid }, status.comm);
	return thread->was_running && (has_run || periods_due(timer, thread));
}

// Threads are stopped one at a time, so that none stays stopped while we unwind another.
static void sample_thread(struct timer *timer, pid_t tid)
{
	uint64_t time_ns = recorder_now_ns(timer->watch.recorder);
	struct tracee *tracee = tracer_find(timer->watch.tracer, tid);
	if (!tracee || !is_running(timer, tracee, time_ns))
		return;
	struct timed_thread *thread = tracee->data;
	maps_poller_refresh(&timer->maps, &thread->stats, time_ns);
	stops_begin(&thread->stops, &thread->activity);
	tracee_interrupt(tracee);
	if (thread->cpu == sched_getcpu() || !spin_begin(&timer->spin))
		return;
	do {
		handle_all(timer);
		tracee = tracer_find(timer->watch.tracer, tid);
	} while (spin_again(&timer->spin, !tracee || !thread_of(tracee)->stops.asked_ns));
}

// Polling many idle threads must not delay the samples of running ones. A thread that is skipped
// keeps its CPU time for a later round, which starts at another place in the list.
static void sample_idle_threads(struct timer *timer)
{
	uint64_t deadline_ns = now_ns() + timer->period_ns / 3;
	size_t count = timer->idle.count, first = hash_u64(timer->round);
	for (size_t i = 0; i < count && (i < MIN_IDLE_POLLS || now_ns() < deadline_ns); i++)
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
		waits_poll(timer->waits);
	for (struct tracee *tracee; (tracee = tracer_each(tracer, &cursor));) {
		struct timed_thread *thread = thread_of(tracee);
		uint64_t idle_ns =
			thread->active_ns ? start_ns - MIN(thread->active_ns, start_ns) : 0;
		if (thread->was_running || start_ns < thread->busy_ns + BUSY_NS)
			vector_push(&timer->running, tracee->tid);
		else if (thread_poll_is_due(&thread->stats, idle_ns, timer->round,
					    tracer_count(tracer)))
			vector_push(&timer->idle, tracee->tid);
	}
	vector_for_each(tid, &timer->running)
		sample_thread(timer, *tid);
	sample_idle_threads(timer);
	// We use at most half a CPU, and never make up for missed rounds. The cost is our CPU time,
	// not wall time: if a thread that we resumed preempts us, a longer pause would hide what it
	// does next.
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
	for (struct tracee *tracee; (tracee = tracer_each(timer->watch.tracer, &cursor));) {
		if (tracee->data && timer->is_sampling)
			update(timer, tracee->data);
		forget_thread(timer, tracee);
	}
}

static void note_few_stops(struct timer *timer)
{
	uint64_t samples = timer->account.sampled_ns / timer->period_ns;
	if (samples > 100 && timer->stops < samples * 2 / 3)
		notes_add(&timer->watch.recorder->notes,
			  "threads were stopped only %.0f times a CPU second, so a stack often "
			  "counts as several samples; record for longer to trust small shares",
			  (double)timer->stops * NS_PER_S / (double)timer->account.sampled_ns);
}

static void stop(struct engine *engine, struct capture_end *end)
{
	struct timer *timer = (struct timer *)engine;
	handle_all(timer);
	time_account_read_processes(&timer->account);
	forget_threads(timer);
	struct unseen unseen = time_account_close(&timer->account, &end->cpu_ns);
	struct capture_tally tally =
		unseen_write(&unseen, timer->watch.recorder->writer, timer->event);
	end->unseen_ns = tally.unseen_ns;
	end->unseen_cause = tally.unseen_cause;
	end->stopped_ns = timer->stopped_ns;
	end->thinned = timer->account.sampled_ns / timer->period_ns - timer->stops;
	timer->is_sampling = false;
	// Detaching wakes every thread, which would hide for how long each had been waiting.
	if (timer->waits)
		waits_stop(timer->waits, end);
	waits_destroy(TAKE(timer->waits));
	watch_detach_all(&timer->watch);
	note_few_stops(timer);
}

static void destroy(struct engine *engine)
{
	struct timer *timer = (struct timer *)engine;
	waits_destroy(TAKE(timer->waits));
	timer->is_sampling = false;
	forget_threads(timer);
	watch_deinit(&timer->watch);
	maps_poller_deinit(&timer->maps);
	time_account_deinit(&timer->account);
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

static void refresh_mappings(void *context, const struct thread *thread)
{
	struct timer *timer = context;
	AUTO(thread_stats_deinit) struct thread_stats own;
	thread_stats_init(&own, thread->process->pid, thread->tid);
	struct tracee *tracee = tracer_find(timer->watch.tracer, thread->tid);
	struct timed_thread *timed = tracee ? tracee->data : NULL;
	maps_poller_refresh(&timer->maps, timed ? &timed->stats : &own,
			    recorder_now_ns(timer->watch.recorder));
}

static void start(struct timer *timer, const struct sampling_setup *setup)
{
	struct recorder *recorder = setup->recorder;
	struct tracer *tracer = timer->watch.tracer;
	bool moves_start = sampling_moves_start(setup);
	size_t cursor = 0;
	for (struct tracee *tracee; timer->is_sampling && (tracee = tracer_each(tracer, &cursor));)
		tasks_thread(&recorder->tasks, (struct task_time){ 0, tracee->pid, tracee->tid });
	timer->event = recorder_event(
		recorder, (struct capture_event){ setup->wall ? "wall-clock" : "cpu-clock",
						  "nanoseconds", setup->frequency_hz });
	if (setup->wall)
		timer->waits =
			waits_create((struct waits_setup){ recorder, timer->event, timer->period_ns,
							   request_stop, refresh_mappings, timer });
	cursor = 0;
	for (struct tracee *tracee; timer->is_sampling && (tracee = tracer_each(tracer, &cursor));)
		count_from_now(tracee);
	map_for_each(slot, &recorder->tasks.processes)
		time_account_add_process(&timer->account,
					 map_value(&recorder->tasks.processes, slot)->pid, false);
	if (moves_start)
		sampling_move_start(recorder);
}

struct error *ptrace_timer_create(const struct sampling_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy };
	struct recorder *recorder = setup->recorder;
	if (setup->scope->cpus.count)
		return error_create(ENOTSUP, "leave out -C, and use `sonde report --by cpu`",
				    "ptrace cannot limit sampling to some CPUs");
	struct timer *timer = xcalloc(1, sizeof(*timer));
	AUTO(engine_cleanup) struct engine *engine = &timer->watch.engine;
	engine->ops = &ops;
	timer->maps.tasks = &recorder->tasks;
	timer->period_ns = NS_PER_S / setup->frequency_hz;
	timer->account = (struct time_account){ setup->scope, timer->period_ns };
	timer->due_ns = now_ns();
	timer->is_sampling = setup->scope->kind != SCOPE_COMMAND;
	TRY(watch_init(&timer->watch, recorder, setup->scope,
		       (struct tracer_options){ .detaches_on_conflict = true,
						.before_reaping = read_last_times,
						.context = timer }));
	start(timer, setup);
	request_low_latency();
	*ret = TAKE(engine);
	return NULL;
}
