#include "record/stacks/waits.h"

#include "base/clock.h"
#include "record/stacks/stops.h"

#define MAX_POLL_INTERVAL_NS (500 * NS_PER_MS) // a thread is then overdue, and gets more time
#define MAX_PENDING_NS (50 * NS_PER_MS)
#define MAX_PENDING_BEFORE_STOP_NS (2 * NS_PER_S)
// Time that a thread spent neither running nor queued may be short waits between two polls. More
// than this, with no wait seen, is more likely time that the hypervisor stole.
#define MAX_UNATTRIBUTED_NS (12 * NS_PER_MS)
// After a longer wait, the time in the run queue is too small a share to be worth another read.
#define LONGEST_BRIEF_WAIT_NS (100 * NS_PER_MS)
// What a thread needs to get back into its wait after sonde has stopped it.
#define MAX_RUNS_TO_RESUME 3
#define MAX_CPU_TO_RESUME_NS (200 * NS_PER_US)

struct waiter {
	struct thread_stats stats;
	struct activity activity;
	uint64_t polled_ns, active_ns;
	int64_t unattributed_ns; // waiting time that is not attributed to a stack yet

	// The last wait in which it was seen, if `stack.id` is set.
	struct recorded_stack stack;
	uint64_t running_at_wait_ns; // its CPU time then
	// Once the wait is over: the time between the polls around its end.
	uint64_t ended_within_ns;
	uint64_t pc, sp;
	enum {
		NOT_ASKED,
		STOP_WANTED, // but the limit on stops has postponed it
		STOP_ASKED,
		RESUMING,
		STOP_DONE
	} stop;
	struct stop_history stops;
	struct capture_sample pending; // a repeated sample, not written yet if it has a weight
};

DEFINE_MAP(waiter_map, struct waiter)
DEFINE_MAP(remainder_map, int64_t)

struct waits {
	struct waits_setup setup;
	struct waiter_map waiters;
	struct remainder_map remainders; // by stack: time that does not add up to a sample yet
	struct live_stack live;
	uint64_t round, first_ns, polled_ns;
	uint64_t pass; // a pass covers all the threads, and can take several rounds
	size_t next_slot; // of the map of threads, where that pass goes on
	uint64_t end_ns; // of the recording; UINT64_MAX until it has come

	// The sum of the threads' lifetimes, and parts of it.
	int64_t thread_ns, queued_ns;
	uint64_t running_ns, stolen_ns, excluded_ns, sampled_ns;
	uint64_t stopped_ns; // during waits
	uint64_t cut_by_limit; // samples
};

static void start_waiter(struct waiter *waiter, pid_t pid, pid_t tid, uint64_t time_ns)
{
	thread_stats_init(&waiter->stats, pid, tid);
	waiter->polled_ns = waiter->active_ns = time_ns;
}

// For a thread whose creation was not seen.
static void start_existing(struct waiter *waiter, const struct thread *thread)
{
	start_waiter(waiter, thread->process->pid, thread->tid, now_ns());
	thread_activity(&waiter->stats, &waiter->activity);
	waiter->running_at_wait_ns = waiter->activity.running_ns;
}

struct waits *waits_create(struct waits_setup setup)
{
	const struct thread_map *threads = &setup.recorder->tasks.threads;
	struct waits *waits = xmalloc(sizeof(*waits));
	*waits = (struct waits){ .setup = setup, .end_ns = UINT64_MAX };
	map_for_each(slot, threads) {
		const struct thread *thread = map_value(threads, slot);
		start_existing(waiter_map_put(&waits->waiters, thread->tid), thread);
	}
	return waits;
}

void waits_birth(struct waits *waits, struct task_time event)
{
	struct waiter *waiter = waiter_map_put(&waits->waiters, event.tid);
	if (!waiter->polled_ns)
		start_waiter(waiter, event.pid, event.tid,
			     waits->setup.recorder->start_ns + event.time_ns);
}

static void write_pending(struct waits *waits, struct waiter *waiter)
{
	struct capture_sample *pending = &waiter->pending;
	if (!pending->weight)
		return;
	pending->repeats = pending->weight / waits->setup.period_ns - 1;
	recorder_sample(waits->setup.recorder, *pending, waiter->stack);
	waits->sampled_ns += pending->weight;
	waits->cut_by_limit += waiter->stop == STOP_WANTED ? 1 + pending->repeats : 0;
	pending->weight = 0;
}

// Rounding each wait by itself would favour some lengths, so the remainder carries over to this
// stack's next wait.
static void attribute(struct waits *waits, struct waiter *waiter, int64_t waited_ns)
{
	if (waited_ns <= 0)
		return;
	int64_t period_ns = (int64_t)waits->setup.period_ns;
	int64_t *remainder_ns = remainder_map_put(&waits->remainders, waiter->stack.id);
	int64_t weight = (*remainder_ns + waited_ns + period_ns / 2) / period_ns * period_ns;
	*remainder_ns += waited_ns - weight;
	waiter->unattributed_ns -= waited_ns;
	waiter->pending.weight += weight;
	if (!waiter->ended_within_ns)
		waiter->pending.time_ns = waiter->polled_ns - waits->setup.recorder->start_ns;
	// Until the stop, the stack may yet become whole.
	bool awaits_stop = waiter->stop == STOP_ASKED || waiter->stop == STOP_WANTED;
	if (waiter->pending.weight >= (awaits_stop ? MAX_PENDING_BEFORE_STOP_NS : MAX_PENDING_NS))
		write_pending(waits, waiter);
}

static bool is_in_wait(const struct waiter *waiter)
{
	return waiter->stack.id && !waiter->ended_within_ns;
}

// Attributes the last part of a wait that has ended, and writes its samples.
static void close_wait(struct waits *waits, struct waiter *waiter, int64_t last_part_ns)
{
	if (waiter->stack.id)
		attribute(waits, waiter, MIN(last_part_ns, waiter->unattributed_ns));
	write_pending(waits, waiter);
	waiter->stack.id = 0;
	waiter->ended_within_ns = 0;
	waiter->stop = NOT_ASKED;
}

static bool is_same_point(const struct waiter *waiter, const struct registers *point)
{
	return point->pc == waiter->pc && point->value[arch_native()->sp] == waiter->sp;
}

static uint64_t max_missed_wait_ns(const struct waits *waits)
{
	return MAX(MAX_UNATTRIBUTED_NS, 8 * waits->setup.period_ns);
}

// The hypervisor can take time only from a thread that runs.
static void drop_stolen_time(struct waits *waits, struct waiter *waiter, uint64_t uncertain_ns)
{
	int64_t excess_ns =
		waiter->unattributed_ns - (int64_t)(max_missed_wait_ns(waits) + uncertain_ns);
	int64_t ran_ns = (int64_t)(waiter->activity.running_ns - waiter->running_at_wait_ns);
	int64_t stolen_ns = MIN(MAX(excess_ns, 0), ran_ns);
	waiter->unattributed_ns -= stolen_ns;
	waits->stolen_ns += stolen_ns;
	waiter->running_at_wait_ns = waiter->activity.running_ns;
}

static void begin_pending(struct waits *waits, struct waiter *waiter, struct thread *thread,
			  int cpu)
{
	struct recorder *recorder = waits->setup.recorder;
	waiter->pending = (struct capture_sample){
		.time_ns = waiter->polled_ns - recorder->start_ns,
		.task = tasks_thread_id(&recorder->tasks, thread),
		.cpu = cpu,
		.event = waits->setup.event,
		.waiting = true,
	};
}

static void request_stop(struct waits *waits, struct waiter *waiter, const struct thread *thread)
{
	const struct waits_setup *setup = &waits->setup;
	if (!stops_allowed(&waiter->stops))
		waiter->stop = STOP_WANTED;
	else if (setup->request_stop && setup->request_stop(setup->context, thread))
		waiter->stop = STOP_ASKED;
	else
		waiter->stop = NOT_ASKED;
}

// The scheduler's totals are exact only while a thread waits. They give the waiting time since the
// last wait that was seen, but not where that wait ended and this one began. So the two share the
// time in proportion to their uncertainty; this one began within `began_within_ns`.
static void begin_wait(struct waits *waits, struct waiter *waiter, struct thread *thread,
		       const struct registers *point, uint64_t began_within_ns)
{
	const struct waits_setup *setup = &waits->setup;
	struct recorder *recorder = setup->recorder;
	struct thread_status status;
	struct activity after;
	// Skip a new ptrace stop: if it is sonde's own, it is over before the next poll.
	if (!thread_read_stat(&waiter->stats, &status) ||
	    (status.state == 't' && waiter->active_ns == waiter->polled_ns))
		return;
	tasks_rename(&recorder->tasks, (struct task_time){ 0, thread->process->pid, thread->tid },
		     status.comm);
	if (setup->refresh)
		setup->refresh(setup->context, thread);
	struct raw_stack raw = live_stack_at(&waits->live, thread->tid, point);
	struct recorded_stack stack =
		recorder_stack(recorder, thread, waiter->polled_ns - recorder->start_ns, &raw);
	// If the thread has woken meanwhile, the frames may be a mixture of two stacks.
	if (!thread_activity(&waiter->stats, &after) || after.runs != waiter->activity.runs)
		return;

	uint64_t uncertain_ns = waiter->ended_within_ns + began_within_ns;
	double share = (double)waiter->ended_within_ns / (double)uncertain_ns;
	drop_stolen_time(waits, waiter, uncertain_ns);
	close_wait(waits, waiter, (int64_t)(share * (double)waiter->unattributed_ns));
	waiter->stack = stack;
	waiter->pc = point->pc;
	waiter->sp = point->value[arch_native()->sp];
	begin_pending(waits, waiter, thread, status.cpu);
	if (stack.root == CAPTURE_ROOT_TRUNCATED || stack.needs_stop)
		request_stop(waits, waiter, thread);
}

static bool is_back_from_stop(const struct waiter *waiter, const struct activity *before)
{
	return (waiter->stop == STOP_ASKED || waiter->stop == RESUMING) &&
	       waiter->activity.runs - before->runs <= MAX_RUNS_TO_RESUME &&
	       waiter->activity.running_ns - before->running_ns <= MAX_CPU_TO_RESUME_NS;
}

// For a thread that has run since the last poll, `elapsed_ns` ago, or was not seen waiting then.
static void find_wait(struct waits *waits, struct waiter *waiter, struct thread *thread,
		      const struct activity *before, uint64_t elapsed_ns)
{
	struct registers point;
	bool is_waiting = thread_blocked_at(&waiter->stats, &point);
	if (!is_waiting || waiter->activity.runs != before->runs)
		waiter->active_ns = waiter->polled_ns;
	if (is_in_wait(waiter) && is_back_from_stop(waiter, before) &&
	    (!is_waiting || is_same_point(waiter, &point))) {
		if (is_waiting && waiter->stop == RESUMING)
			waiter->stop = STOP_DONE;
		return;
	}
	if (is_in_wait(waiter))
		waiter->ended_within_ns = MAX(elapsed_ns, 1);
	if (waiter->stop != STOP_WANTED)
		waiter->stop = NOT_ASKED;
	if (is_waiting) {
		begin_wait(waits, waiter, thread, &point, MAX(elapsed_ns, 1));
		return;
	}
	// Under ptrace, a process's first thread lingers until the others have ended too.
	struct thread_status status;
	if (waiter->activity.runs == before->runs && waiter->stats.tid == waiter->stats.pid &&
	    thread_read_stat(&waiter->stats, &status) && status.state == 'Z') {
		waits->thread_ns -= (int64_t)elapsed_ns;
		waiter->unattributed_ns -= (int64_t)elapsed_ns;
	}
	uint64_t seen_ns = waits->setup.recorder->start_ns + waiter->pending.time_ns;
	if (waiter->stack.id &&
	    waiter->polled_ns - seen_ns > max_missed_wait_ns(waits) + elapsed_ns)
		close_wait(waits, waiter, (int64_t)waiter->ended_within_ns / 2);
}

// Without the scheduler's totals, the state at a poll stands for all the time since the last poll.
// Nothing shows whether the thread has left a wait meanwhile, so each stack needs a stop.
static void sample_state(struct waits *waits, struct waiter *waiter, struct thread *thread,
			 int64_t elapsed_ns, int64_t ran_ns)
{
	struct thread_status status;
	if (!thread_read_stat(&waiter->stats, &status) || strchr("RtZ", status.state)) {
		waits->queued_ns += elapsed_ns - ran_ns;
		return;
	}
	waits->queued_ns -= ran_ns;
	waiter->unattributed_ns += elapsed_ns;
	if (waiter->stop == STOP_ASKED || waiter->unattributed_ns < (int64_t)proc_tick_ns())
		return;
	begin_pending(waits, waiter, thread, status.cpu);
	request_stop(waits, waiter, thread);
}

// A thread's totals may have been read before the recording began.
static void skip_setup(const struct waits *waits, struct waiter *waiter)
{
	waiter->polled_ns = MAX(waiter->polled_ns, waits->setup.recorder->start_ns);
}

static void poll_thread(struct waits *waits, struct waiter *waiter, struct thread *thread)
{
	struct activity before = waiter->activity, *now = &waiter->activity;
	if (waiter->polled_ns >= waits->end_ns || !thread_activity(&waiter->stats, now))
		return;
	uint64_t time_ns = MIN(now_ns(), waits->end_ns);
	skip_setup(waits, waiter);
	int64_t elapsed_ns = (int64_t)(time_ns - waiter->polled_ns);
	int64_t ran_ns = (int64_t)(now->running_ns - before.running_ns);
	int64_t queued_ns = (int64_t)(now->queued_ns - before.queued_ns);
	waits->thread_ns += elapsed_ns;
	waits->running_ns += ran_ns;
	waits->queued_ns += queued_ns;
	waiter->polled_ns = time_ns;
	if (lacks_schedstat())
		return sample_state(waits, waiter, thread, elapsed_ns, ran_ns);
	waiter->unattributed_ns += elapsed_ns - ran_ns - queued_ns;

	// A thread that has been woken shows no new run until it gets a CPU.
	struct registers point;
	if (!is_in_wait(waiter) || now->runs != before.runs ||
	    (time_ns - waiter->active_ns < LONGEST_BRIEF_WAIT_NS &&
	     !thread_blocked_at(&waiter->stats, &point)))
		find_wait(waits, waiter, thread, &before, elapsed_ns);
	else if (waiter->stop == STOP_WANTED)
		request_stop(waits, waiter, thread);
	if (is_in_wait(waiter))
		attribute(waits, waiter, waiter->unattributed_ns);
}

static void remove_waiter(struct waits *waits, pid_t tid)
{
	struct waiter *waiter = waiter_map_get(&waits->waiters, tid);
	close_wait(waits, waiter, (int64_t)waiter->ended_within_ns / 2);
	thread_stats_deinit(&waiter->stats);
	waiter_map_remove(&waits->waiters, tid);
}

void waits_exit(struct waits *waits, struct task_time event)
{
	struct waiter *waiter = waiter_map_get(&waits->waiters, event.tid);
	if (!waiter)
		return;
	struct activity last = waiter->activity;
	skip_setup(waits, waiter);
	thread_activity(&waiter->stats, &last); // if it is not gone yet
	waits->queued_ns += (int64_t)(last.queued_ns - waiter->activity.queued_ns);
	waits->thread_ns +=
		(int64_t)(waits->setup.recorder->start_ns + event.time_ns - waiter->polled_ns);
	remove_waiter(waits, event.tid);
}

static void remove_exited(struct waits *waits)
{
	map_for_each(slot, &waits->waiters) {
		uint64_t tid = map_key(&waits->waiters, slot);
		if (!thread_map_get(&waits->setup.recorder->tasks.threads, tid))
			remove_waiter(waits, (pid_t)tid);
	}
}

// Postponing a poll loses no time, while a slow round would delay the samples of running threads.
static bool has_time(const struct waits *waits, const struct waiter *waiter)
{
	uint64_t time_ns = now_ns(), period_ns = waits->setup.period_ns;
	bool is_overdue = time_ns - waiter->polled_ns > MAX_POLL_INTERVAL_NS;
	return time_ns - waits->polled_ns < (is_overdue ? 4 * period_ns : period_ns / 4);
}

void waits_poll(struct waits *waits)
{
	const struct thread_map *threads = &waits->setup.recorder->tasks.threads;
	uint64_t time_ns = now_ns();
	if (time_ns - waits->polled_ns < waits->setup.period_ns * 3 / 4)
		return;
	waits->polled_ns = time_ns;
	waits->first_ns = waits->first_ns ?: time_ns;
	waits->round++;
	// A pass over the threads that runs out of time goes on in the next round. If it began
	// anew, the same threads would be left out each time.
	size_t first = waits->next_slot;
	bool is_unfinished = false;
	map_for_each(slot, threads) {
		struct thread *thread = map_value(threads, slot);
		struct waiter *waiter = waiter_map_put(&waits->waiters, thread->tid);
		uint64_t idle_ns = time_ns - MIN(waiter->active_ns, time_ns);
		if (!waiter->polled_ns) {
			start_existing(waiter, thread);
		} else if (slot < first || !thread_poll_is_due(&waiter->stats, idle_ns, waits->pass,
							       map_count(threads))) {
			continue;
		} else if (has_time(waits, waiter)) {
			poll_thread(waits, waiter, thread);
		} else if (!is_unfinished) {
			is_unfinished = true;
			waits->next_slot = slot;
		}
	}
	if (!is_unfinished) {
		waits->next_slot = 0;
		waits->pass++;
	}
	if (map_count(&waits->waiters) > map_count(threads))
		remove_exited(waits);
}

static bool is_still_waiting(const struct waiter *waiter, struct tracee *tracee,
			     const struct registers *registers)
{
	if (lacks_schedstat())
		return tracee_was_blocked(tracee);
	// Where the kernel restarts the call, it may have moved pc back already.
	return registers->value[arch_native()->sp] == waiter->sp &&
	       waiter->pc - registers->pc <= arch_native()->syscall_size;
}

static void read_stack(struct waits *waits, struct waiter *waiter, struct thread *thread,
		       struct tracee *tracee)
{
	const struct waits_setup *setup = &waits->setup;
	struct raw_stack raw;
	if (!live_stack_of(&waits->live, tracee, &raw) ||
	    !is_still_waiting(waiter, tracee, raw.registers))
		return;
	if (lacks_schedstat() && setup->refresh)
		setup->refresh(setup->context, thread);
	waiter->stack =
		recorder_stack(setup->recorder, thread, recorder_now_ns(setup->recorder), &raw);
	waiter->stop = RESUMING;
}

void waits_at_stop(struct waits *waits, const struct stop *stop)
{
	pid_t tid = stop->tracee->tid;
	struct waiter *waiter = waiter_map_get(&waits->waiters, tid);
	struct thread **thread = thread_map_get(&waits->setup.recorder->tasks.threads, tid);
	if (!waiter || !thread || waiter->stop != STOP_ASKED)
		return;
	read_stack(waits, waiter, *thread, stop->tracee);
	if (lacks_schedstat())
		close_wait(waits, waiter, waiter->unattributed_ns);
	// Before sonde saw the stop, the thread would have been waiting anyway.
	uint64_t stopped_ns = now_ns() - stop->time_ns;
	stops_charge(&waiter->stops, stopped_ns);
	waits->stopped_ns += stopped_ns;
}

void waits_exclude_stop(struct waits *waits, pid_t tid, uint64_t stopped_ns)
{
	struct waiter *waiter = waiter_map_get(&waits->waiters, tid);
	if (!waiter)
		return;
	waits->excluded_ns += stopped_ns;
	if (lacks_schedstat())
		waits->queued_ns -= (int64_t)stopped_ns;
	else
		waiter->unattributed_ns -= (int64_t)stopped_ns;
}

static void note_slow_polling(const struct waits *waits)
{
	uint64_t span_ns = waits->polled_ns - waits->first_ns;
	uint64_t periods = span_ns / waits->setup.period_ns;
	if (periods > 100 && waits->round < periods / 2)
		notes_add(&waits->setup.recorder->notes,
			  "waiting threads could be polled only %.0f times a second, so brief "
			  "waits may be attributed to the wrong stack",
			  (double)waits->round * NS_PER_S / (double)span_ns);
}

static void add_totals(const struct waits *waits, struct capture_end *end)
{
	// The engine's CPU time may include stolen time, which the scheduler's total does not.
	uint64_t counted_ns = end->cpu_ns - MIN(waits->running_ns, end->cpu_ns);
	uint64_t stolen_ns = waits->stolen_ns - MIN(counted_ns, waits->stolen_ns);
	end->thread_ns = MAX(waits->thread_ns, 0);
	end->queued_ns = MAX(waits->queued_ns, 0) + stolen_ns;
	uint64_t known_ns = end->cpu_ns + end->queued_ns + waits->excluded_ns + waits->sampled_ns;
	end->stackless_ns = end->thread_ns - MIN(known_ns, end->thread_ns);
	end->stopped_ns += waits->stopped_ns;
	end->cut_by_limit += waits->cut_by_limit;
}

void waits_stop(struct waits *waits, struct capture_end *end)
{
	struct recorder *recorder = waits->setup.recorder;
	waits->setup.request_stop = NULL;
	waits->end_ns = recorder->start_ns + end->duration_ns;
	map_for_each(slot, &waits->waiters) {
		pid_t tid = (pid_t)map_key(&waits->waiters, slot);
		struct thread **thread = thread_map_get(&recorder->tasks.threads, tid);
		if (thread)
			poll_thread(waits, &map_value(&waits->waiters, slot), *thread);
		remove_waiter(waits, tid);
	}
	note_slow_polling(waits);
	add_totals(waits, end);
}

void waits_destroy(struct waits *waits)
{
	if (!waits)
		return;
	map_for_each(slot, &waits->waiters)
		thread_stats_deinit(&map_value(&waits->waiters, slot).stats);
	waiter_map_free(&waits->waiters);
	remainder_map_free(&waits->remainders);
	live_stack_deinit(&waits->live);
	free(waits);
}
