#include "engine/perf/closeups.h"

#include <inttypes.h>
#include <sched.h>

#include "base/clock.h"
#include "base/punctual.h"
#include "base/spin.h"
#include "record/stacks/stops.h"

// A replacement comes this soon after its sample, or not at all.
#define PATIENCE_NS (250 * NS_PER_MS)
#define TRIES_PER_SAMPLE 32
#define MOST_TRIES 256
#define NOTABLE_SAMPLES 100
// A few small frames, such as those of a call to the C library.
#define SAME_DEPTH_BYTES 1024

struct deep_stop {
	struct recorded_stack stack;
	uint32_t task;
	uint64_t sp;
	uint64_t pause_end_ns; // the limit on stops allowed no other before this
};

struct deep_thread {
	struct meter meter;
	VECTOR(struct cut_sample) pending;
	unsigned tries; // that are left
	struct stop_history stops;
	struct stack_span span;
	struct deep_stop last; // that replaced a sample
	uint64_t held_back_ns; // when the limit on stops last put one off
	uint64_t active_ns; // when it last had a sample to replace
};

DEFINE_MAP(deep_map, struct deep_thread)

struct closeups {
	const struct sampling_setup *setup;
	struct streams *streams;
	uint64_t period_ns;
	struct tracer *tracer; // NULL until needed
	struct id_map refused; // by process
	struct deep_map deep_threads;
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
				 struct streams *streams)
{
	struct closeups *closeups = xmalloc(sizeof(*closeups));
	*closeups = (struct closeups){ setup, streams, NS_PER_S / MAX(setup->frequency_hz, 1) };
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
	struct deep_thread *deep = deep_map_put(&closeups->deep_threads, thread->tid);
	if (!deep->meter.tid)
		meter_init(&deep->meter, thread->process->pid, thread->tid);
	vector_push(&deep->pending, *cut);
	deep->active_ns = now_ns();
	deep->tries = MIN(deep->tries + TRIES_PER_SAMPLE, MOST_TRIES);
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

// For a sample that no later stop replaces. If it came in the pause after a stop, with the thread
// still at that depth, that stop is as near to it as the next one could have been.
static void give_up(struct closeups *closeups, const struct deep_thread *deep,
		    const struct cut_sample *cut)
{
	struct recorder *recorder = closeups->setup->recorder;
	const struct deep_stop *last = &deep->last;
	uint64_t time_ns = recorder->start_ns + cut->sample.time_ns;
	if (time_ns < last->pause_end_ns && cut->sample.task == last->task &&
	    imaxabs((int64_t)(cut->sp - last->sp)) <= SAME_DEPTH_BYTES)
		return replace(closeups, cut, &last->stack);
	recorder_sample(recorder, cut->sample, cut->stack);
	closeups->cut_by_limit += deep->held_back_ns > time_ns;
}

// Replaces each pending sample that is no deeper than `stack`, if there is one, and gives up on
// those from before `oldest_ns`.
static void settle(struct closeups *closeups, struct deep_thread *deep,
		   const struct recorded_stack *stack, uint32_t task, uint64_t oldest_ns)
{
	size_t left = 0;
	vector_for_each(cut, &deep->pending) {
		if (stack && cut->sample.task == task && stack->extent > cut->copied)
			replace(closeups, cut, stack);
		else if (cut->sample.time_ns < oldest_ns)
			give_up(closeups, deep, cut);
		else
			deep->pending.items[left++] = *cut;
	}
	deep->pending.count = left;
}

static void forget(struct closeups *closeups, pid_t tid)
{
	struct deep_thread *deep = deep_map_get(&closeups->deep_threads, tid);
	settle(closeups, deep, NULL, 0, UINT64_MAX);
	meter_deinit(&deep->meter);
	vector_free(&deep->pending);
	deep_map_remove(&closeups->deep_threads, tid);
}

static void end_stop(struct closeups *closeups, struct deep_thread *deep, const struct stop *stop)
{
	struct activity activity;
	uint64_t stopped_ns = 0;
	if (stop->tracee->is_stopped && meter_activity(&deep->meter, &activity))
		stopped_ns = stops_end(&deep->stops, &deep->meter, &activity, stop);
	deep->stops.asked_ns = 0;
	closeups->stopped_ns += stopped_ns;
	if (closeups->waits)
		waits_excuse(closeups->waits, deep->meter.tid, stopped_ns);
}

// The engine's pending records come first, since the thread may have mapped new code. They can add
// threads to our map, and so move its entries.
static void unwind_replacement(struct closeups *closeups, const struct stop *stop, pid_t tid,
			       const struct raw_stack *raw)
{
	struct recorder *recorder = closeups->setup->recorder;
	streams_drain(closeups->streams);
	struct deep_thread *deep = deep_map_get(&closeups->deep_threads, tid);
	struct thread **thread = thread_map_get(&recorder->tasks.threads, tid);
	if (!thread)
		return;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct recorded_stack stack =
		recorder_stack(recorder, *thread, stop->time_ns - recorder->start_ns, raw);
	stops_charge_unwinding(&deep->stops, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
	stack_span_update(&deep->span, raw, &stack);
	uint32_t task = tasks_thread_id(&recorder->tasks, *thread);
	uint64_t replaced = closeups->replaced, sp = raw->registers->value[arch_native()->sp];
	settle(closeups, deep, &stack, task, 0);
	if (closeups->replaced > replaced)
		deep->last = (struct deep_stop){ stack, task, sp, UINT64_MAX };
}

static void release(struct closeups *closeups, const struct stop *stop, pid_t tid)
{
	struct deep_thread *deep = deep_map_get(&closeups->deep_threads, tid);
	if (deep && deep->stops.asked_ns)
		end_stop(closeups, deep, stop);
	if (deep && stop->kind == STOP_DETACHED)
		stops_detach(&deep->stops, stop->tracee);
	if (stop->kind != STOP_DEATH && stop->kind != STOP_DETACHED)
		tracee_detach(stop->tracee);
}

static void handle_stop(struct closeups *closeups, const struct stop *stop)
{
	pid_t tid = stop->kind == STOP_EXEC ? stop->former_tid : stop->tracee->tid;
	struct deep_thread *deep = deep_map_get(&closeups->deep_threads, tid);
	struct raw_stack raw;
	if (stop->kind != STOP_INTERRUPT)
		return release(closeups, stop, tid);
	if (!deep || !deep->stops.asked_ns || !live_stack_of(&closeups->live, stop->tracee, &raw)) {
		streams_drain(closeups->streams);
		if (closeups->waits)
			waits_at_stop(closeups->waits, stop);
		return release(closeups, stop, tid);
	}
	bool is_copied = live_stack_copy(&closeups->live, deep->span, &raw);
	if (is_copied)
		release(closeups, stop, tid);
	unwind_replacement(closeups, stop, tid, &raw);
	if (!is_copied)
		release(closeups, stop, tid);
	deep = deep_map_get(&closeups->deep_threads, tid);
	if (deep->last.pause_end_ns == UINT64_MAX)
		deep->last.pause_end_ns = deep->stops.not_before_ns;
}

static void handle_stops(struct closeups *closeups)
{
	for (const struct stop *stop; closeups->tracer && (stop = tracer_next(closeups->tracer));)
		handle_stop(closeups, stop);
}

static bool ask_for_stop(struct closeups *closeups, struct deep_thread *deep)
{
	struct activity activity;
	if (!meter_activity(&deep->meter, &activity) ||
	    !interrupt(closeups, deep->meter.pid, deep->meter.tid))
		return false;
	stops_begin(&deep->stops, &activity);
	deep->tries--;
	return true;
}

static void await_stop(struct closeups *closeups, pid_t tid)
{
	do
		handle_stops(closeups);
	while (spin_again(&closeups->spin,
			  !deep_map_get(&closeups->deep_threads, tid)->stops.asked_ns));
}

// Returns whether the thread still has samples to replace.
static bool visit(struct closeups *closeups, pid_t tid)
{
	struct deep_thread *deep = deep_map_get(&closeups->deep_threads, tid);
	uint64_t start_ns = now_ns(), time_ns = start_ns - closeups->setup->recorder->start_ns;
	uint64_t patience_ns = MAX(PATIENCE_NS, 20 * closeups->period_ns);
	struct thread_status status;
	if (!deep->stops.asked_ns && !stops_allowed(&deep->stops)) {
		deep->held_back_ns = deep->pending.count ? start_ns : deep->held_back_ns;
		return deep->pending.count;
	}
	// Where stops are far apart, a sample has to wait for longer to get its chances.
	if (start_ns - deep->held_back_ns < patience_ns)
		patience_ns *= 4;
	settle(closeups, deep, NULL, 0, time_ns - MIN(time_ns, patience_ns));
	if (deep->stops.asked_ns)
		return true;
	if (!deep->pending.count || !deep->tries || !may_stop(closeups, deep->meter.pid) ||
	    !meter_status(&deep->meter, &status)) {
		settle(closeups, deep, NULL, 0, UINT64_MAX);
		if (start_ns - deep->active_ns > patience_ns)
			forget(closeups, tid);
		return false;
	}
	if (status.state == 'R' && ask_for_stop(closeups, deep) && status.cpu != sched_getcpu() &&
	    spin_begin(&closeups->spin))
		await_stop(closeups, tid);
	return true;
}

uint64_t closeups_pump(struct closeups *closeups)
{
	bool is_pending = false;
	handle_stops(closeups);
	closeups->due.count = 0;
	map_for_each(slot, &closeups->deep_threads)
		vector_push(&closeups->due, (pid_t)map_key(&closeups->deep_threads, slot));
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
	map_for_each(slot, &closeups->deep_threads)
		map_value(&closeups->deep_threads, slot).stops.asked_ns = 0;
}

static void let_go(struct closeups *closeups)
{
	tracer_destroy(TAKE(closeups->tracer));
	map_for_each(slot, &closeups->deep_threads)
		forget(closeups, (pid_t)map_key(&closeups->deep_threads, slot));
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
	deep_map_free(&closeups->deep_threads);
	id_map_free(&closeups->refused);
	id_list_free(&closeups->due);
	live_stack_deinit(&closeups->live);
	free(closeups);
}
