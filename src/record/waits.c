#include "record/waits.h"

#include "base/clock.h"
#include "target/meter.h"

#define LONGEST_NEGLECT_NS (500 * NS_PER_MS)
#define LONGEST_RUN_OF_SAMPLES_NS (50 * NS_PER_MS)
// Time that a running thread cannot account for may be short waits between our looks, or a tick
// that is not booked yet. Much of it can only be time that the hypervisor took.
#define MOST_UNPLACED_NS (12 * NS_PER_MS)
// What it takes a thread that we have stopped to get back to its wait.
#define RUNS_TO_SETTLE 3
#define CPU_TO_SETTLE_NS (200 * NS_PER_US)

struct waiter {
	struct meter meter;
	struct activity activity;
	uint64_t looked_ns, active_ns;
	int64_t unplaced_ns; // it has waited this long, and no sample says so yet

	// The wait that it is in, if `stack.id` is set.
	struct recorded_stack stack;
	uint64_t pc, sp;
	enum {
		NOT_ASKED,
		STOP_ASKED,
		SETTLING,
		STOP_DONE
	} stop;
	struct capture_sample run; // of samples that are not written yet, if it has a weight
};

DEFINE_MAP(waiter_map, struct waiter)

struct waits {
	struct waits_setup setup;
	struct waiter_map waiters;
	struct live_stack live;
	uint64_t round, looked_ns;
	uint64_t queued_ns, seen_ns;
};

struct waits *waits_create(struct waits_setup setup)
{
	return xmemdup(&(struct waits){ .setup = setup }, sizeof(struct waits));
}

static void write_run(struct waits *waits, struct waiter *waiter)
{
	struct capture_sample *run = &waiter->run;
	if (!run->weight)
		return;
	run->repeats = run->weight / waits->setup.period_ns - 1;
	recorder_sample(waits->setup.recorder, *run, waiter->stack);
	run->weight = 0;
}

// Gives the current wait as many whole periods as come nearest to `most_ns`.
static void credit(struct waits *waits, struct waiter *waiter, int64_t most_ns)
{
	int64_t period_ns = (int64_t)waits->setup.period_ns;
	int64_t weight = MAX(most_ns + period_ns / 2, 0) / period_ns * period_ns;
	waiter->unplaced_ns -= weight;
	waiter->run.weight += weight;
	if (weight)
		waiter->run.time_ns = waiter->looked_ns - waits->setup.recorder->start_ns;
	if (waiter->run.weight >= LONGEST_RUN_OF_SAMPLES_NS)
		write_run(waits, waiter);
}

static void end_wait(struct waits *waits, struct waiter *waiter)
{
	write_run(waits, waiter);
	waiter->stack.id = 0;
	waiter->stop = NOT_ASKED;
}

static bool is_same_point(const struct waiter *waiter, const struct registers *point)
{
	return point->pc == waiter->pc && point->value[arch_native()->sp] == waiter->sp;
}

static void begin_wait(struct waits *waits, struct waiter *waiter, struct thread *thread,
		       const struct registers *point)
{
	const struct waits_setup *setup = &waits->setup;
	struct recorder *recorder = setup->recorder;
	struct thread_status status;
	struct activity after;
	if (!meter_status(&waiter->meter, &status))
		return;
	tasks_rename(&recorder->tasks, (struct task_event){ 0, thread->process->pid, thread->tid },
		     status.comm);
	if (setup->refresh)
		setup->refresh(setup->context, thread);
	struct raw_stack raw = live_stack_at(&waits->live, thread->tid, point);
	struct recorded_stack stack =
		recorder_stack(recorder, thread, waiter->looked_ns - recorder->start_ns, &raw);
	// If it has woken meanwhile, what we read may be a mixture of two stacks.
	if (!meter_activity(&waiter->meter, &after) || after.runs != waiter->activity.runs)
		return;

	waiter->stack = stack;
	waiter->pc = point->pc;
	waiter->sp = point->value[arch_native()->sp];
	waiter->run = (struct capture_sample){
		.task = tasks_thread_id(&recorder->tasks, thread),
		.cpu = status.cpu,
		.event = setup->event,
		.waiting = true,
	};
	if (stack.root == CAPTURE_ROOT_TRUNCATED && setup->request_stop &&
	    setup->request_stop(setup->context, thread))
		waiter->stop = STOP_ASKED;
}

static bool has_settled(const struct waiter *waiter, const struct activity *before)
{
	return (waiter->stop == STOP_ASKED || waiter->stop == SETTLING) &&
	       waiter->activity.runs - before->runs <= RUNS_TO_SETTLE &&
	       waiter->activity.running_ns - before->running_ns <= CPU_TO_SETTLE_NS;
}

// Returns false if the thread is gone.
static bool look_at(struct waits *waits, struct waiter *waiter, struct thread *thread)
{
	struct activity before = waiter->activity, *now = &waiter->activity;
	if (!meter_activity(&waiter->meter, now))
		return false;
	uint64_t time_ns = now_ns(), elapsed_ns = time_ns - waiter->looked_ns;
	uint64_t queued_ns = now->queued_ns - before.queued_ns;
	int64_t waited_ns =
		(int64_t)(elapsed_ns - (now->running_ns - before.running_ns) - queued_ns);
	waits->queued_ns += queued_ns;
	waits->seen_ns += elapsed_ns;
	waiter->looked_ns = time_ns;
	waiter->unplaced_ns += waited_ns;

	if (!waiter->stack.id || now->runs != before.runs) {
		struct registers point;
		bool is_waiting = meter_wait_point(&waiter->meter, &point);
		waiter->active_ns = time_ns;
		if (waiter->stack.id && has_settled(waiter, &before) &&
		    (!is_waiting || is_same_point(waiter, &point))) {
			if (is_waiting && waiter->stop == SETTLING)
				waiter->stop = STOP_DONE;
			return true;
		}
		if (waiter->stack.id && !is_waiting)
			credit(waits, waiter, MIN(waited_ns, waiter->unplaced_ns));
		end_wait(waits, waiter);
		int64_t most_ns = MAX(MOST_UNPLACED_NS, 8 * waits->setup.period_ns);
		if (!is_waiting)
			waiter->unplaced_ns = MIN(waiter->unplaced_ns, most_ns);
		else if (waiter->unplaced_ns >= (int64_t)waits->setup.period_ns / 2)
			begin_wait(waits, waiter, thread, &point);
	}
	if (waiter->stack.id)
		credit(waits, waiter, waiter->unplaced_ns);
	return true;
}

static void forget(struct waits *waits, pid_t tid)
{
	struct waiter *waiter = waiter_map_get(&waits->waiters, tid);
	write_run(waits, waiter);
	meter_deinit(&waiter->meter);
	waiter_map_remove(&waits->waiters, tid);
}

static void forget_departed(struct waits *waits)
{
	map_for_each(slot, &waits->waiters) {
		uint64_t tid = map_key(&waits->waiters, slot);
		if (!thread_map_get(&waits->setup.recorder->tasks.threads, tid))
			forget(waits, (pid_t)tid);
	}
}

// A look can be put off without loss, and a slow round would hold up the samples of running
// threads.
static bool has_time(const struct waits *waits, const struct waiter *waiter)
{
	uint64_t time_ns = now_ns();
	return time_ns - waits->looked_ns < waits->setup.period_ns / 4 ||
	       time_ns - waiter->looked_ns > LONGEST_NEGLECT_NS;
}

void waits_look(struct waits *waits)
{
	const struct thread_map *threads = &waits->setup.recorder->tasks.threads;
	uint64_t time_ns = now_ns();
	if (time_ns - waits->looked_ns < waits->setup.period_ns * 3 / 4)
		return;
	waits->looked_ns = time_ns;
	waits->round++;
	map_for_each(slot, threads) {
		struct thread *thread = map_value(threads, slot);
		struct waiter *waiter = waiter_map_put(&waits->waiters, thread->tid);
		if (!waiter->looked_ns) {
			meter_init(&waiter->meter, thread->process->pid, thread->tid);
			meter_activity(&waiter->meter, &waiter->activity);
			waiter->looked_ns = waiter->active_ns = now_ns();
		} else if (meter_is_due(&waiter->meter, time_ns - waiter->active_ns, waits->round,
					map_count(threads)) &&
			   has_time(waits, waiter) && !look_at(waits, waiter, thread)) {
			forget(waits, thread->tid);
		}
	}
	if (map_count(&waits->waiters) > map_count(threads))
		forget_departed(waits);
}

void waits_at_stop(struct waits *waits, struct tracee *tracee)
{
	struct recorder *recorder = waits->setup.recorder;
	struct waiter *waiter = waiter_map_get(&waits->waiters, tracee->tid);
	struct thread **thread = thread_map_get(&recorder->tasks.threads, tracee->tid);
	struct raw_stack raw;
	if (!waiter || !thread || waiter->stop != STOP_ASKED ||
	    !live_stack_of(&waits->live, tracee, &raw))
		return;
	// Where the kernel restarts the call, it may have moved pc back already.
	if (raw.registers->value[arch_native()->sp] != waiter->sp ||
	    waiter->pc - raw.registers->pc > arch_native()->syscall_size)
		return;
	waiter->stack = recorder_stack(recorder, *thread, now_ns() - recorder->start_ns, &raw);
	waiter->stop = SETTLING;
}

void waits_excuse(struct waits *waits, pid_t tid, uint64_t stopped_ns)
{
	struct waiter *waiter = waiter_map_get(&waits->waiters, tid);
	if (waiter)
		waiter->unplaced_ns -= (int64_t)stopped_ns;
}

void waits_destroy(struct waits *waits)
{
	if (!waits)
		return;
	waits->setup.request_stop = NULL;
	map_for_each(slot, &waits->waiters) {
		struct waiter *waiter = &map_value(&waits->waiters, slot);
		struct thread **thread =
			thread_map_get(&waits->setup.recorder->tasks.threads, waiter->meter.tid);
		if (thread && waiter->stack.id)
			look_at(waits, waiter, *thread);
	}
	map_for_each(slot, &waits->waiters)
		forget(waits, (pid_t)map_key(&waits->waiters, slot));
	if (waits->queued_ns > waits->seen_ns / 20 && waits->queued_ns > 20 * NS_PER_MS)
		notes_add(
			&waits->setup.recorder->notes,
			"%.0f%% of the threads' time is not shown: they were queued for a busy CPU",
			100 * (double)waits->queued_ns / (double)waits->seen_ns);
	waiter_map_free(&waits->waiters);
	live_stack_deinit(&waits->live);
	free(waits);
}
