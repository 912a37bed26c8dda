#include "record/waits.h"

#include "base/clock.h"
#include "target/meter.h"

#define LONGEST_NEGLECT_NS (500 * NS_PER_MS)
#define LONGEST_RUN_OF_SAMPLES_NS (50 * NS_PER_MS)
// Time that a thread has spent neither running nor queued may be short waits between our looks.
// Much of it, and no wait seen, is more likely time that the hypervisor took.
#define MOST_UNPLACED_NS (12 * NS_PER_MS)
// Beside a longer wait, the time in the queue after it is too little to be worth another read.
#define LONGEST_BRIEF_WAIT_NS (100 * NS_PER_MS)
// What it takes a thread that we have stopped to get back to its wait.
#define RUNS_TO_SETTLE 3
#define CPU_TO_SETTLE_NS (200 * NS_PER_US)

struct waiter {
	struct meter meter;
	struct activity activity;
	uint64_t looked_ns, active_ns;
	int64_t unplaced_ns; // it has waited this long, and no stack has been given that yet

	// The last wait in which it was seen, if `stack.id` is set.
	struct recorded_stack stack;
	uint64_t running_at_wait_ns; // its CPU time then
	uint64_t ended_within_ns; // once that is over: the time between the looks around its end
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
DEFINE_MAP(change_map, int64_t)

struct waits {
	struct waits_setup setup;
	struct waiter_map waiters;
	struct change_map change; // by stack: time that does not add up to a sample yet
	struct live_stack live;
	uint64_t round, first_ns, looked_ns;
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

// Rounding each wait by itself would favour some lengths, so a stack keeps its change for the next.
static void credit(struct waits *waits, struct waiter *waiter, int64_t waited_ns)
{
	if (waited_ns <= 0)
		return;
	int64_t period_ns = (int64_t)waits->setup.period_ns;
	int64_t *change_ns = change_map_put(&waits->change, waiter->stack.id);
	int64_t weight = (*change_ns + waited_ns + period_ns / 2) / period_ns * period_ns;
	*change_ns += waited_ns - weight;
	waiter->unplaced_ns -= waited_ns;
	waiter->run.weight += weight;
	if (!waiter->ended_within_ns)
		waiter->run.time_ns = waiter->looked_ns - waits->setup.recorder->start_ns;
	if (waiter->run.weight >= LONGEST_RUN_OF_SAMPLES_NS)
		write_run(waits, waiter);
}

static bool is_in_wait(const struct waiter *waiter)
{
	return waiter->stack.id && !waiter->ended_within_ns;
}

// Gives a wait that is over its last part.
static void close_wait(struct waits *waits, struct waiter *waiter, int64_t last_part_ns)
{
	if (waiter->stack.id)
		credit(waits, waiter, MIN(last_part_ns, waiter->unplaced_ns));
	write_run(waits, waiter);
	waiter->stack.id = 0;
	waiter->ended_within_ns = 0;
}

static bool is_same_point(const struct waiter *waiter, const struct registers *point)
{
	return point->pc == waiter->pc && point->value[arch_native()->sp] == waiter->sp;
}

static uint64_t plausibly_unseen_ns(const struct waits *waits)
{
	return MAX(MOST_UNPLACED_NS, 8 * waits->setup.period_ns);
}

// The hypervisor can take time only from a thread that runs.
static void drop_stolen_time(struct waits *waits, struct waiter *waiter, uint64_t doubt_ns)
{
	int64_t excess_ns = waiter->unplaced_ns - (int64_t)(plausibly_unseen_ns(waits) + doubt_ns);
	int64_t ran_ns = (int64_t)(waiter->activity.running_ns - waiter->running_at_wait_ns);
	waiter->unplaced_ns -= MIN(MAX(excess_ns, 0), ran_ns);
	waiter->running_at_wait_ns = waiter->activity.running_ns;
}

// The totals are exact only while a thread waits. So we know how long it has waited since it was
// last seen to, but not where that wait ended and this one began: they share the time as they do
// the doubt. This one began within `began_within_ns`.
static void begin_wait(struct waits *waits, struct waiter *waiter, struct thread *thread,
		       const struct registers *point, uint64_t began_within_ns)
{
	const struct waits_setup *setup = &waits->setup;
	struct recorder *recorder = setup->recorder;
	struct thread_status status;
	struct activity after;
	// A stop of our own making is over before the next look.
	if (!meter_status(&waiter->meter, &status) ||
	    (status.state == 't' && waiter->active_ns == waiter->looked_ns))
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

	uint64_t doubt_ns = waiter->ended_within_ns + began_within_ns;
	double share = (double)waiter->ended_within_ns / (double)doubt_ns;
	drop_stolen_time(waits, waiter, doubt_ns);
	close_wait(waits, waiter, (int64_t)(share * (double)waiter->unplaced_ns));
	waiter->stack = stack;
	waiter->pc = point->pc;
	waiter->sp = point->value[arch_native()->sp];
	waiter->run = (struct capture_sample){
		.time_ns = waiter->looked_ns - recorder->start_ns,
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

// For a thread that has run since the last look, `elapsed_ns` ago, or was not seen waiting then.
static void locate(struct waits *waits, struct waiter *waiter, struct thread *thread,
		   const struct activity *before, uint64_t elapsed_ns)
{
	struct registers point;
	bool is_waiting = meter_wait_point(&waiter->meter, &point);
	if (!is_waiting || waiter->activity.runs != before->runs)
		waiter->active_ns = waiter->looked_ns;
	if (is_in_wait(waiter) && has_settled(waiter, before) &&
	    (!is_waiting || is_same_point(waiter, &point))) {
		if (is_waiting && waiter->stop == SETTLING)
			waiter->stop = STOP_DONE;
		return;
	}
	if (is_in_wait(waiter))
		waiter->ended_within_ns = MAX(elapsed_ns, 1);
	waiter->stop = NOT_ASKED;
	if (is_waiting) {
		begin_wait(waits, waiter, thread, &point, MAX(elapsed_ns, 1));
		return;
	}
	uint64_t seen_ns = waits->setup.recorder->start_ns + waiter->run.time_ns;
	if (waiter->stack.id &&
	    waiter->looked_ns - seen_ns > plausibly_unseen_ns(waits) + elapsed_ns)
		close_wait(waits, waiter, (int64_t)waiter->ended_within_ns / 2);
}

// Returns false if the thread is gone.
static bool look_at(struct waits *waits, struct waiter *waiter, struct thread *thread)
{
	struct activity before = waiter->activity, *now = &waiter->activity;
	if (!meter_activity(&waiter->meter, now))
		return false;
	uint64_t time_ns = now_ns(), elapsed_ns = time_ns - waiter->looked_ns;
	uint64_t queued_ns = now->queued_ns - before.queued_ns;
	waits->queued_ns += queued_ns;
	waits->seen_ns += elapsed_ns;
	waiter->looked_ns = time_ns;
	waiter->unplaced_ns +=
		(int64_t)(elapsed_ns - (now->running_ns - before.running_ns) - queued_ns);

	// One that has been woken shows no new run until it gets a CPU.
	struct registers point;
	if (!is_in_wait(waiter) || now->runs != before.runs ||
	    (time_ns - waiter->active_ns < LONGEST_BRIEF_WAIT_NS &&
	     !meter_wait_point(&waiter->meter, &point)))
		locate(waits, waiter, thread, &before, elapsed_ns);
	if (is_in_wait(waiter))
		credit(waits, waiter, waiter->unplaced_ns);
	return true;
}

static void forget(struct waits *waits, pid_t tid)
{
	struct waiter *waiter = waiter_map_get(&waits->waiters, tid);
	close_wait(waits, waiter, (int64_t)waiter->ended_within_ns / 2);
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
	uint64_t time_ns = now_ns(), period_ns = waits->setup.period_ns;
	bool is_neglected = time_ns - waiter->looked_ns > LONGEST_NEGLECT_NS;
	return time_ns - waits->looked_ns < (is_neglected ? 4 * period_ns : period_ns / 4);
}

void waits_look(struct waits *waits)
{
	const struct thread_map *threads = &waits->setup.recorder->tasks.threads;
	uint64_t time_ns = now_ns();
	if (time_ns - waits->looked_ns < waits->setup.period_ns * 3 / 4)
		return;
	waits->looked_ns = time_ns;
	waits->first_ns = waits->first_ns ?: time_ns;
	waits->round++;
	map_for_each(slot, threads) {
		struct thread *thread = map_value(threads, slot);
		struct waiter *waiter = waiter_map_put(&waits->waiters, thread->tid);
		if (!waiter->looked_ns) {
			meter_init(&waiter->meter, thread->process->pid, thread->tid);
			meter_activity(&waiter->meter, &waiter->activity);
			waiter->looked_ns = waiter->active_ns = now_ns();
			waiter->running_at_wait_ns = waiter->activity.running_ns;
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
	waiter->stack = recorder_stack(recorder, *thread, recorder_now_ns(recorder), &raw);
	waiter->stop = SETTLING;
}

void waits_excuse(struct waits *waits, pid_t tid, uint64_t stopped_ns)
{
	struct waiter *waiter = waiter_map_get(&waits->waiters, tid);
	if (waiter)
		waiter->unplaced_ns -= (int64_t)stopped_ns;
}

static void note_shortcomings(const struct waits *waits)
{
	struct notes *notes = &waits->setup.recorder->notes;
	uint64_t span_ns = waits->looked_ns - waits->first_ns;
	uint64_t periods = span_ns / waits->setup.period_ns;
	if (waits->queued_ns > waits->seen_ns / 20 && waits->queued_ns > 20 * NS_PER_MS)
		notes_add(
			notes,
			"%.0f%% of the threads' time is not shown: they were queued for a busy CPU",
			100 * (double)waits->queued_ns / (double)waits->seen_ns);
	if (periods > 100 && waits->round < periods / 2)
		notes_add(notes,
			  "waiting threads could be looked at only %.0f times a second, so brief "
			  "waits may be taken for one another",
			  (double)waits->round * NS_PER_S / (double)span_ns);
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
	note_shortcomings(waits);
	waiter_map_free(&waits->waiters);
	change_map_free(&waits->change);
	live_stack_deinit(&waits->live);
	free(waits);
}
