#include "engine/perf/closeups.h"

#include <sched.h>

#include "base/clock.h"
#include "base/punctual.h"
#include "base/spin.h"
#include "record/stops.h"

// A replacement comes this soon after its sample, or not at all.
#define PATIENCE_NS (250 * NS_PER_MS)
#define TRIES_PER_SAMPLE 32
#define MOST_TRIES 256
#define NOTABLE_SAMPLES 100

struct debtor {
	struct meter meter;
	VECTOR(struct cut_sample) debts;
	unsigned tries; // that are left
	struct stop_history stops;
	struct stack_span span;
	uint64_t held_back_ns; // when the limit on stops last put one off
	uint64_t active_ns; // when it last had a sample to replace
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
	uint64_t replaced, replaced_in_kernel, cut_by_limit, stopped_ns;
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

struct waits *closeups_waits(const struct closeups *closeups)
{
	return closeups->waits;
}

bool closeups_replace(struct closeups *closeups, const struct thread *thread,
		      const struct cut_sample *cut)
{
	if (!may_stop(closeups, thread->process->pid))
		return false;
	struct debtor *debtor = debtor_map_put(&closeups->debtors, thread->tid);
	if (!debtor->meter.tid)
		meter_init(&debtor->meter, thread->process->pid, thread->tid);
	vector_push(&debtor->debts, *cut);
	debtor->active_ns = now_ns();
	debtor->tries = MIN(debtor->tries + TRIES_PER_SAMPLE, MOST_TRIES);
	return true;
}

static void replace(struct closeups *closeups, const struct cut_sample *cut,
		    const struct recorded_stack *stack)
{
	struct recorder *recorder = closeups->setup->recorder;
	// A replacement that is cut as well is no better than the original.
	bool is_better = stack->root == CAPTURE_ROOT_WHOLE;
	recorder_sample(recorder, cut->sample, is_better ? *stack : cut->stack);
	closeups->replaced += is_better;
	closeups->replaced_in_kernel += is_better && cut->in_kernel;
	// The counts come only at the end, which a live screen or a recording cut short never sees.
	if (is_better && cut->in_kernel && closeups->replaced_in_kernel >= NOTABLE_SAMPLES &&
	    closeups->replaced_in_kernel > recorder->samples / 10)
		notes_add(&recorder->notes, "very deep stacks lack their kernel frames");
}

static void keep_cut(struct closeups *closeups, const struct debtor *debtor,
		     const struct cut_sample *cut)
{
	struct recorder *recorder = closeups->setup->recorder;
	recorder_sample(recorder, cut->sample, cut->stack);
	closeups->cut_by_limit += debtor->held_back_ns > recorder->start_ns + cut->sample.time_ns;
}

// Replaces each pending sample that is no deeper than `stack`, if there is one, and gives up on
// those from before `oldest_ns`.
static void settle(struct closeups *closeups, struct debtor *debtor,
		   const struct recorded_stack *stack, uint32_t task, uint64_t oldest_ns)
{
	size_t left = 0;
	vector_for_each(debt, &debtor->debts) {
		if (stack && debt->sample.task == task && stack->extent > debt->copied)
			replace(closeups, debt, stack);
		else if (debt->sample.time_ns < oldest_ns)
			keep_cut(closeups, debtor, debt);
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

static void end_stop(struct closeups *closeups, struct debtor *debtor, const struct stop *stop)
{
	struct activity activity;
	uint64_t stopped_ns = 0;
	if (stop->tracee->is_stopped && meter_activity(&debtor->meter, &activity))
		stopped_ns = stops_end(&debtor->stops, &debtor->meter, &activity, stop);
	debtor->stops.asked_ns = 0;
	closeups->stopped_ns += stopped_ns;
	if (closeups->waits)
		waits_excuse(closeups->waits, debtor->meter.tid, stopped_ns);
}

// The engine's pending records come first, since the thread may have mapped new code. They can add
// threads to our map, and so move its entries.
static void unwind_replacement(struct closeups *closeups, const struct stop *stop, pid_t tid,
			       const struct raw_stack *raw)
{
	struct recorder *recorder = closeups->setup->recorder;
	closeups->catch_up(closeups->context);
	struct debtor *debtor = debtor_map_get(&closeups->debtors, tid);
	struct thread **thread = thread_map_get(&recorder->tasks.threads, tid);
	if (!thread)
		return;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct recorded_stack stack =
		recorder_stack(recorder, *thread, stop->time_ns - recorder->start_ns, raw);
	stops_charge_unwinding(&debtor->stops, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
	stack_span_update(&debtor->span, raw, &stack);
	settle(closeups, debtor, &stack, tasks_thread_id(&recorder->tasks, *thread), 0);
}

static void release(struct closeups *closeups, const struct stop *stop, pid_t tid)
{
	struct debtor *debtor = debtor_map_get(&closeups->debtors, tid);
	if (debtor && debtor->stops.asked_ns)
		end_stop(closeups, debtor, stop);
	if (debtor && stop->kind == STOP_DETACHED)
		stops_detach(&debtor->stops, stop->tracee);
	if (stop->kind != STOP_DEATH && stop->kind != STOP_DETACHED)
		tracee_detach(stop->tracee);
}

static void handle_stop(struct closeups *closeups, const struct stop *stop)
{
	pid_t tid = stop->kind == STOP_EXEC ? stop->former_tid : stop->tracee->tid;
	struct debtor *debtor = debtor_map_get(&closeups->debtors, tid);
	struct raw_stack raw;
	if (stop->kind != STOP_INTERRUPT)
		return release(closeups, stop, tid);
	if (!debtor || !debtor->stops.asked_ns ||
	    !live_stack_of(&closeups->live, stop->tracee, &raw)) {
		closeups->catch_up(closeups->context);
		if (closeups->waits)
			waits_at_stop(closeups->waits, stop);
		return release(closeups, stop, tid);
	}
	bool is_copied = live_stack_copy(&closeups->live, debtor->span, &raw);
	if (is_copied)
		release(closeups, stop, tid);
	unwind_replacement(closeups, stop, tid, &raw);
	if (!is_copied)
		release(closeups, stop, tid);
}

static void handle_stops(struct closeups *closeups)
{
	for (const struct stop *stop; closeups->tracer && (stop = tracer_next(closeups->tracer));)
		handle_stop(closeups, stop);
}

static bool ask_for_stop(struct closeups *closeups, struct debtor *debtor)
{
	struct activity activity;
	if (!meter_activity(&debtor->meter, &activity) ||
	    !interrupt(closeups, debtor->meter.pid, debtor->meter.tid))
		return false;
	stops_begin(&debtor->stops, &activity);
	debtor->tries--;
	return true;
}

static void await_stop(struct closeups *closeups, pid_t tid)
{
	do
		handle_stops(closeups);
	while (spin_again(&closeups->spin,
			  !debtor_map_get(&closeups->debtors, tid)->stops.asked_ns));
}

// Returns whether the thread still has samples to replace.
static bool visit(struct closeups *closeups, pid_t tid)
{
	struct debtor *debtor = debtor_map_get(&closeups->debtors, tid);
	uint64_t start_ns = now_ns(), time_ns = start_ns - closeups->setup->recorder->start_ns;
	uint64_t patience_ns = MAX(PATIENCE_NS, 20 * closeups->period_ns);
	struct thread_status status;
	if (!debtor->stops.asked_ns && !stops_allowed(&debtor->stops)) {
		debtor->held_back_ns = debtor->debts.count ? start_ns : debtor->held_back_ns;
		return debtor->debts.count;
	}
	// Where stops are far apart, a sample has to wait for longer to get its chances.
	if (start_ns - debtor->held_back_ns < patience_ns)
		patience_ns *= 4;
	settle(closeups, debtor, NULL, 0, time_ns - MIN(time_ns, patience_ns));
	if (debtor->stops.asked_ns)
		return true;
	if (!debtor->debts.count || !debtor->tries || !may_stop(closeups, debtor->meter.pid) ||
	    !meter_status(&debtor->meter, &status)) {
		settle(closeups, debtor, NULL, 0, UINT64_MAX);
		if (start_ns - debtor->active_ns > patience_ns)
			forget(closeups, tid);
		return false;
	}
	if (status.state == 'R' && ask_for_stop(closeups, debtor) && status.cpu != sched_getcpu() &&
	    spin_begin(&closeups->spin))
		await_stop(closeups, tid);
	return true;
}

uint64_t closeups_pump(struct closeups *closeups)
{
	bool is_pending = false;
	handle_stops(closeups);
	closeups->due.count = 0;
	map_for_each(slot, &closeups->debtors)
		vector_push(&closeups->due, (pid_t)map_key(&closeups->debtors, slot));
	vector_for_each(tid, &closeups->due)
		is_pending |= visit(closeups, *tid);
	if (closeups->waits)
		waits_look(closeups->waits);
	// A pause that is no fraction of a millisecond does not keep step with the target's phases.
	if (is_pending)
		return 613 * NS_PER_US;
	return closeups->waits || closeups->due.count ? closeups->period_ns : UINT64_MAX;
}

void closeups_rest(struct closeups *closeups)
{
	if (!closeups || !closeups->tracer)
		return;
	tracer_detach_all(closeups->tracer);
	map_for_each(slot, &closeups->debtors)
		map_value(&closeups->debtors, slot).stops.asked_ns = 0;
}

static void let_go(struct closeups *closeups)
{
	tracer_destroy(TAKE(closeups->tracer));
	map_for_each(slot, &closeups->debtors)
		forget(closeups, (pid_t)map_key(&closeups->debtors, slot));
}

void closeups_stop(struct closeups *closeups, struct capture_end *end)
{
	let_go(closeups);
	end->replaced = closeups->replaced;
	end->replaced_in_kernel = closeups->replaced_in_kernel;
	end->cut_by_limit = closeups->cut_by_limit;
	end->stopped_ns = closeups->stopped_ns;
	if (closeups->waits)
		waits_stop(closeups->waits, end);
	waits_destroy(TAKE(closeups->waits));
}

void closeups_destroy(struct closeups *closeups)
{
	if (!closeups)
		return;
	let_go(closeups);
	waits_destroy(closeups->waits);
	debtor_map_free(&closeups->debtors);
	id_map_free(&closeups->refused);
	id_list_free(&closeups->due);
	live_stack_deinit(&closeups->live);
	free(closeups);
}
