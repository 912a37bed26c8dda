#include "engine/perf/closeups.h"

#include <sched.h>

#include "base/clock.h"
#include "base/punctual.h"
#include "base/spin.h"
#include "record/waits.h"
#include "target/meter.h"

// A replacement comes this soon after its sample, or not at all.
#define PATIENCE_NS (250 * NS_PER_MS)
#define TRIES_PER_SAMPLE 32
#define MOST_TRIES 256

struct debt {
	struct capture_sample sample;
	struct recorded_stack stack;
	size_t copied;
};

struct debtor {
	struct meter meter;
	VECTOR(struct debt) debts;
	unsigned tries; // that are left
	bool is_awaited;
	uint64_t not_before_ns; // a stack that takes long to unwind is looked at less often
};

DEFINE_MAP(debtor_map, struct debtor)

struct closeups {
	const struct sampling_setup *setup;
	void (*catch_up)(void *context);
	void *context;
	uint64_t period_ns;
	struct tracer *tracer; // NULL until needed
	struct id_map refused; // by process
	struct debtor_map debtors;
	struct id_list due;
	struct spin spin;
	struct live_stack live;
	struct waits *waits;
};

static bool may_stop(const struct closeups *closeups, pid_t pid)
{
	return !closeups->setup->never_stops && pid != getpid() &&
	       !id_map_get(&closeups->refused, pid);
}

static struct tracee *interrupt(struct closeups *closeups, pid_t pid, pid_t tid)
{
	if (!may_stop(closeups, pid))
		return NULL;
	if (!closeups->tracer)
		closeups->tracer = tracer_create((struct tracer_options){
			.launch = closeups->setup->scope->launch, .is_brief = true });
	// A thread that is still ours is finishing a call that the last stop cut short.
	if (tracer_find(closeups->tracer, tid))
		return NULL;
	struct tracee *tracee = NULL;
	AUTO(error_cleanup) struct error *err = tracer_attach(closeups->tracer, tid, &tracee);
	if (!err) {
		tracee_interrupt(tracee);
	} else if (err->code != ESRCH) {
		*id_map_put(&closeups->refused, pid) = true;
		AUTO_FREE char *text = error_text(err);
		notes_add_file(&closeups->setup->recorder->notes,
			       "some stacks are cut for want of ptrace: %s", text);
	}
	return tracee;
}

static bool request_stop(void *closeups, const struct thread *thread)
{
	return interrupt(closeups, thread->process->pid, thread->tid);
}

struct closeups *closeups_create(const struct sampling_setup *setup, uint32_t event,
				 void (*catch_up)(void *context), void *context)
{
	struct closeups *closeups = xmalloc(sizeof(*closeups));
	*closeups = (struct closeups){
		.setup = setup,
		.catch_up = catch_up,
		.context = context,
		.period_ns = NS_PER_S / MAX(setup->frequency_hz, 1),
	};
	become_punctual();
	if (setup->wall)
		closeups->waits = waits_create(
			(struct waits_setup){ setup->recorder, event, closeups->period_ns,
					      request_stop, NULL, closeups });
	return closeups;
}

bool closeups_replace(struct closeups *closeups, const struct thread *thread,
		      struct capture_sample sample, struct recorded_stack stack, size_t copied)
{
	if (!may_stop(closeups, thread->process->pid))
		return false;
	struct debtor *debtor = debtor_map_put(&closeups->debtors, thread->tid);
	if (!debtor->meter.tid)
		meter_init(&debtor->meter, thread->process->pid, thread->tid);
	vector_push(&debtor->debts, (struct debt){ sample, stack, copied });
	debtor->tries = MIN(debtor->tries + TRIES_PER_SAMPLE, MOST_TRIES);
	return true;
}

// Pays the debts that `stack` can, if there is one, and writes off those from before `oldest_ns`.
static void settle(struct closeups *closeups, struct debtor *debtor,
		   const struct recorded_stack *stack, uint32_t task, uint64_t oldest_ns)
{
	size_t left = 0;
	vector_for_each(debt, &debtor->debts) {
		// A replacement that is cut as well has nothing on the original.
		if (stack && debt->sample.task == task && stack->extent > debt->copied)
			recorder_sample(closeups->setup->recorder, debt->sample,
					stack->root == CAPTURE_ROOT_WHOLE ? *stack : debt->stack);
		else if (debt->sample.time_ns < oldest_ns)
			recorder_sample(closeups->setup->recorder, debt->sample, debt->stack);
		else
			debtor->debts.items[left++] = *debt;
	}
	debtor->debts.count = left;
}

static void forget(struct closeups *closeups, pid_t tid)
{
	struct debtor *debtor = debtor_map_get(&closeups->debtors, tid);
	settle(closeups, debtor, NULL, 0, UINT64_MAX);
	meter_deinit(&debtor->meter);
	vector_free(&debtor->debts);
	debtor_map_remove(&closeups->debtors, tid);
}

static void take_replacement(struct closeups *closeups, const struct stop *stop)
{
	struct recorder *recorder = closeups->setup->recorder;
	pid_t tid = stop->tracee->tid;
	struct debtor *debtor = debtor_map_get(&closeups->debtors, tid);
	struct thread **thread = thread_map_get(&recorder->tasks.threads, tid);
	struct raw_stack raw;
	if (!debtor || !debtor->is_awaited || !thread ||
	    !live_stack_of(&closeups->live, stop->tracee, &raw))
		return;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct recorded_stack stack =
		recorder_stack(recorder, *thread, stop->time_ns - recorder->start_ns, &raw);
	settle(closeups, debtor, &stack, tasks_thread_id(&recorder->tasks, *thread), 0);
	debtor->not_before_ns =
		now_ns() + 3 * MIN(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns, 10 * NS_PER_MS);
	if (closeups->waits)
		waits_excuse(closeups->waits, tid, now_ns() - stop->time_ns);
}

static void handle_stops(struct closeups *closeups)
{
	for (const struct stop *stop; closeups->tracer && (stop = tracer_next(closeups->tracer));) {
		if (stop->kind == STOP_INTERRUPT) {
			closeups->catch_up(closeups->context); // it may have mapped new code
			take_replacement(closeups, stop);
			if (closeups->waits)
				waits_at_stop(closeups->waits, stop->tracee);
		}
		pid_t tid = stop->kind == STOP_EXEC ? stop->former_tid : stop->tracee->tid;
		struct debtor *debtor = debtor_map_get(&closeups->debtors, tid);
		if (debtor)
			debtor->is_awaited = false;
		if (stop->kind != STOP_DEATH && stop->kind != STOP_DETACHED)
			tracee_detach(stop->tracee);
	}
}

static void visit(struct closeups *closeups, pid_t tid)
{
	struct debtor *debtor = debtor_map_get(&closeups->debtors, tid);
	uint64_t start_ns = now_ns(), time_ns = start_ns - closeups->setup->recorder->start_ns;
	uint64_t patience_ns = MAX(PATIENCE_NS, 20 * closeups->period_ns);
	struct thread_status status;
	settle(closeups, debtor, NULL, 0, time_ns - MIN(time_ns, patience_ns));
	if (debtor->is_awaited || start_ns < debtor->not_before_ns)
		return;
	if (!debtor->debts.count || !debtor->tries || !may_stop(closeups, debtor->meter.pid) ||
	    !meter_status(&debtor->meter, &status))
		return forget(closeups, tid);
	debtor->is_awaited = status.state == 'R' && interrupt(closeups, debtor->meter.pid, tid);
	debtor->tries -= debtor->is_awaited;
	if (!debtor->is_awaited || status.cpu == sched_getcpu() || !spin_begin(&closeups->spin))
		return;
	do
		handle_stops(closeups);
	while (spin_again(&closeups->spin, !debtor_map_get(&closeups->debtors, tid)->is_awaited));
}

uint64_t closeups_pump(struct closeups *closeups)
{
	handle_stops(closeups);
	closeups->due.count = 0;
	map_for_each(slot, &closeups->debtors)
		vector_push(&closeups->due, (pid_t)map_key(&closeups->debtors, slot));
	vector_for_each(tid, &closeups->due)
		visit(closeups, *tid);
	if (closeups->waits)
		waits_look(closeups->waits);
	// A pause that is no fraction of a millisecond does not keep step with the target's phases.
	if (map_count(&closeups->debtors))
		return 613 * NS_PER_US;
	return closeups->waits ? closeups->period_ns : UINT64_MAX;
}

void closeups_rest(struct closeups *closeups)
{
	if (!closeups || !closeups->tracer)
		return;
	tracer_detach_all(closeups->tracer);
	map_for_each(slot, &closeups->debtors)
		map_value(&closeups->debtors, slot).is_awaited = false;
}

void closeups_destroy(struct closeups *closeups)
{
	if (!closeups)
		return;
	tracer_destroy(closeups->tracer);
	map_for_each(slot, &closeups->debtors)
		forget(closeups, (pid_t)map_key(&closeups->debtors, slot));
	waits_destroy(closeups->waits);
	debtor_map_free(&closeups->debtors);
	id_map_free(&closeups->refused);
	id_list_free(&closeups->due);
	live_stack_deinit(&closeups->live);
	free(closeups);
}
