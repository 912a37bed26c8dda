#include "engine/perf/sampling/stop_sampler.h"

#include <inttypes.h>
#include <sched.h>

#include "base/clock.h"
#include "base/low_latency.h"
#include "base/spin.h"
#include "record/stacks/stops.h"

// A pending sample is stored as it is if no stop replaces it within this time.
#define TIMEOUT_NS (250 * NS_PER_MS)
// An odd interval, so that the stops do not fall in step with a periodic target.
#define POLL_NS (613 * NS_PER_US)
#define TRIES_PER_SAMPLE 32
#define MAX_TRIES 256
#define NOTABLE_SAMPLES 100
// A few small frames, such as those of a call to the C library.
#define SAME_DEPTH_BYTES 1024

struct deep_stop {
	struct recorded_stack stack;
	uint32_t task;
	uint64_t sp, time_ns;
	bool is_at_syscall, was_blocked;
	bool is_used; // it has replaced a sample
	uint64_t pause_end_ns; // the rate limit allowed no other stop before this time
};

struct deep_thread {
	struct thread_stats stats;
	VECTOR(struct truncated_sample) pending;
	unsigned tries; // how many more stops may be tried
	struct stop_history stops;
	struct stack_span span;
	struct deep_stop last; // the latest stop that replaced a sample
	uint64_t postponed_ns; // until when the rate limit last postponed a stop
	uint64_t active_ns; // when it last had a sample to replace
};

DEFINE_MAP(deep_map, struct deep_thread)

struct stop_sampler {
	const struct sampling_setup *setup;
	struct ring_set *rings;
	uint64_t period_ns;
	struct tracer *tracer; // NULL until needed
	struct id_map refused; // by process
	struct deep_map deep_threads;
	struct id_list due;
	struct spin spin;
	struct live_stack live;
	struct waits *waits;
	uint64_t replaced, replaced_in_kernel, cut_by_limit, stopped_ns;
	uint64_t for_runtime, missed_for_runtime, kernel_frames_lost;
	uint64_t thinned; // samples that share their stop with an earlier one
};

static bool may_stop(const struct stop_sampler *sampler, pid_t pid)
{
	return !sampler->setup->never_stops && pid != getpid() &&
	       !id_map_get(&sampler->refused, pid);
}

static struct tracee *interrupt(struct stop_sampler *sampler, pid_t pid, pid_t tid)
{
	if (!may_stop(sampler, pid))
		return NULL;
	if (!sampler->tracer)
		sampler->tracer = tracer_create((struct tracer_options){
			.launch = sampler->setup->scope->launch, .is_brief = true });
	// A thread that is still attached is finishing a call that the last stop interrupted.
	if (tracer_find(sampler->tracer, tid))
		return NULL;
	struct tracee *tracee = NULL;
	AUTO(error_cleanup) struct error *err = tracer_attach(sampler->tracer, tid, &tracee);
	if (!err) {
		tracee_interrupt(tracee);
	} else if (err->code != ESRCH) {
		*id_map_put(&sampler->refused, pid) = true;
		AUTO_FREE char *text = error_text(err);
		notes_add_file(&sampler->setup->recorder->notes,
			       "some stacks are truncated, since ptrace was refused: %s", text);
	}
	return tracee;
}

static bool request_stop(void *sampler, const struct thread *thread)
{
	return interrupt(sampler, thread->process->pid, thread->tid);
}

struct stop_sampler *stop_sampler_create(const struct sampling_setup *setup, uint32_t event,
					 struct ring_set *rings)
{
	struct stop_sampler *sampler = xmalloc(sizeof(*sampler));
	*sampler = (struct stop_sampler){ setup, rings, NS_PER_S / MAX(setup->frequency_hz, 1) };
	request_low_latency();
	if (setup->wall)
		sampler->waits = waits_create((struct waits_setup){
			setup->recorder, event, sampler->period_ns, request_stop, NULL, sampler });
	return sampler;
}

struct waits *stop_sampler_waits(const struct stop_sampler *sampler)
{
	return sampler->waits;
}

bool stop_sampler_replace(struct stop_sampler *sampler, const struct truncated_sample *truncated)
{
	if (!may_stop(sampler, truncated->pid))
		return false;
	struct deep_thread *deep = deep_map_put(&sampler->deep_threads, truncated->tid);
	if (!deep->stats.tid)
		thread_stats_init(&deep->stats, truncated->pid, truncated->tid);
	vector_push(&deep->pending, *truncated);
	deep->active_ns = now_ns();
	deep->tries = MIN(deep->tries + TRIES_PER_SAMPLE, MAX_TRIES);
	return true;
}

static void replace(struct stop_sampler *sampler, const struct truncated_sample *truncated,
		    struct deep_stop *stop)
{
	const struct recorded_stack *stack = &stop->stack;
	struct recorder *recorder = sampler->setup->recorder;
	// A replacement that is truncated too is no better than the original.
	bool is_better = stack->root == CAPTURE_ROOT_WHOLE || truncated->stack.needs_stop;
	recorder_sample(recorder, truncated->sample, is_better ? *stack : truncated->stack);
	uint64_t count = is_better ? 1 + (uint64_t)truncated->sample.repeats : 0;
	uint64_t in_kernel = truncated->in_kernel ? count : 0;
	sampler->thinned += is_better && stop->is_used;
	stop->is_used |= is_better;
	if (truncated->stack.needs_stop) {
		sampler->for_runtime += count;
	} else {
		sampler->replaced += count;
		sampler->replaced_in_kernel += in_kernel;
	}
	// The exact counts are written at the end, which `top` or a killed recording never reaches.
	sampler->kernel_frames_lost += in_kernel;
	if (in_kernel && sampler->kernel_frames_lost >= NOTABLE_SAMPLES &&
	    sampler->kernel_frames_lost > recorder->samples / 10)
		notes_add(&recorder->notes,
			  "stacks that were read at a stop lack their kernel frames");
}

// A thread notices an interrupt at the end of a system call more often than its share of the time,
// so those stops replace only samples that were at one too.
static bool is_same_kind(const struct truncated_sample *truncated, const struct deep_stop *stop)
{
	if (truncated->sample.task != stop->task)
		return false;
	if (!truncated->stack.needs_stop)
		return stop->stack.extent > truncated->copied;
	return stop->stack.uses_stop && !stop->was_blocked &&
	       stop->is_at_syscall == truncated->is_at_syscall;
}

// Whether the previous stop's stack is as good for a sample as a later one would have been. For a
// deep stack, the rate limit must have forbidden a stop in between, and the depth must be the same.
static bool may_use_last(const struct deep_stop *last, const struct truncated_sample *truncated,
			 uint64_t time_ns)
{
	if (!is_same_kind(truncated, last))
		return false;
	if (truncated->stack.needs_stop)
		return time_ns < MAX(last->pause_end_ns, last->time_ns + TIMEOUT_NS);
	return time_ns < last->pause_end_ns &&
	       imaxabs((int64_t)(truncated->sp - last->sp)) <= SAME_DEPTH_BYTES;
}

// Stores a sample that no later stop replaces.
static void store_unreplaced(struct stop_sampler *sampler, struct deep_thread *deep,
			     const struct truncated_sample *truncated)
{
	struct recorder *recorder = sampler->setup->recorder;
	uint64_t time_ns = recorder->start_ns + truncated->sample.time_ns;
	if (may_use_last(&deep->last, truncated, time_ns))
		return replace(sampler, truncated, &deep->last);
	recorder_sample(recorder, truncated->sample, truncated->stack);
	if (truncated->stack.root == CAPTURE_ROOT_WHOLE)
		sampler->missed_for_runtime += 1 + (uint64_t)truncated->sample.repeats;
	else
		sampler->cut_by_limit += deep->postponed_ns > time_ns;
}

// Replaces each pending sample that is of the same kind as `stop`, which may be NULL, and gives up
// on the samples from before `oldest_ns`.
static void resolve_pending(struct stop_sampler *sampler, struct deep_thread *deep,
			    struct deep_stop *stop, uint64_t oldest_ns)
{
	size_t left = 0;
	vector_for_each(truncated, &deep->pending) {
		if (stop && is_same_kind(truncated, stop))
			replace(sampler, truncated, stop);
		else if (truncated->sample.time_ns < oldest_ns)
			store_unreplaced(sampler, deep, truncated);
		else
			deep->pending.items[left++] = *truncated;
	}
	deep->pending.count = left;
}

static void forget_thread(struct stop_sampler *sampler, pid_t tid)
{
	struct deep_thread *deep = deep_map_get(&sampler->deep_threads, tid);
	resolve_pending(sampler, deep, NULL, UINT64_MAX);
	thread_stats_deinit(&deep->stats);
	vector_free(&deep->pending);
	deep_map_remove(&sampler->deep_threads, tid);
}

static void end_stop(struct stop_sampler *sampler, struct deep_thread *deep,
		     const struct stop *stop)
{
	struct activity activity;
	uint64_t stopped_ns = 0;
	if (stop->tracee->is_stopped && thread_activity(&deep->stats, &activity))
		stopped_ns = stops_end(&deep->stops, &deep->stats, &activity, stop);
	deep->stops.asked_ns = 0;
	sampler->stopped_ns += stopped_ns;
	if (sampler->waits)
		waits_exclude_stop(sampler->waits, deep->stats.tid, stopped_ns);
}

static void drain(struct stop_sampler *sampler)
{
	ring_set_drain(sampler->rings);
	recorder_drain_stacks(sampler->setup->recorder);
}

// The rings are drained first, since the thread may have mapped new code. Draining can add threads
// to our map and move its entries, so the lookup comes after it.
static void unwind_replacement(struct stop_sampler *sampler, const struct stop *stop, pid_t tid,
			       const struct raw_stack *raw)
{
	struct recorder *recorder = sampler->setup->recorder;
	drain(sampler);
	struct deep_thread *deep = deep_map_get(&sampler->deep_threads, tid);
	struct thread **thread = thread_map_get(&recorder->tasks.threads, tid);
	if (!thread)
		return;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct recorded_stack stack =
		recorder_stack(recorder, *thread, stop->time_ns - recorder->start_ns, raw);
	stops_charge_unwinding(&deep->stops, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
	stack_span_update(&deep->span, raw, &stack);
	struct deep_stop taken = {
		.stack = stack,
		.task = tasks_thread_id(&recorder->tasks, *thread),
		.sp = raw->registers->value[arch_native()->sp],
		.time_ns = stop->time_ns,
		.pause_end_ns = UINT64_MAX,
	};
	if (stack.uses_stop) {
		taken.is_at_syscall = raw_stack_is_at_syscall(raw, (*thread)->process);
		taken.was_blocked = taken.is_at_syscall && tracee_was_blocked(stop->tracee);
	}
	resolve_pending(sampler, deep, &taken, 0);
	if (taken.is_used)
		deep->last = taken;
}

static void release(struct stop_sampler *sampler, const struct stop *stop, pid_t tid)
{
	struct deep_thread *deep = deep_map_get(&sampler->deep_threads, tid);
	if (deep && deep->stops.asked_ns)
		end_stop(sampler, deep, stop);
	if (deep && stop->kind == STOP_DETACHED)
		stops_detach(&deep->stops, stop->tracee);
	if (stop->kind != STOP_DEATH && stop->kind != STOP_DETACHED)
		tracee_detach(stop->tracee);
}

static void handle_stop(struct stop_sampler *sampler, const struct stop *stop)
{
	pid_t tid = stop->kind == STOP_EXEC ? stop->former_tid : stop->tracee->tid;
	struct deep_thread *deep = deep_map_get(&sampler->deep_threads, tid);
	struct raw_stack raw;
	if (stop->kind != STOP_INTERRUPT)
		return release(sampler, stop, tid);
	if (!deep || !deep->stops.asked_ns || !live_stack_of(&sampler->live, stop->tracee, &raw)) {
		drain(sampler);
		if (sampler->waits)
			waits_at_stop(sampler->waits, stop);
		return release(sampler, stop, tid);
	}
	bool is_copied = live_stack_copy(&sampler->live, deep->span, &raw);
	if (is_copied)
		release(sampler, stop, tid);
	unwind_replacement(sampler, stop, tid, &raw);
	if (!is_copied)
		release(sampler, stop, tid);
	deep = deep_map_get(&sampler->deep_threads, tid);
	if (deep->last.pause_end_ns != UINT64_MAX)
		return;
	if (deep->last.stack.uses_stop)
		stops_charge_resuming(&deep->stops);
	deep->last.pause_end_ns = deep->stops.not_before_ns;
}

static void handle_stops(struct stop_sampler *sampler)
{
	for (const struct stop *stop; sampler->tracer && (stop = tracer_next(sampler->tracer));)
		handle_stop(sampler, stop);
}

static bool ask_for_stop(struct stop_sampler *sampler, struct deep_thread *deep)
{
	struct activity activity;
	if (!thread_activity(&deep->stats, &activity) ||
	    !interrupt(sampler, deep->stats.pid, deep->stats.tid))
		return false;
	stops_begin(&deep->stops, &activity);
	deep->tries--;
	return true;
}

static void await_stop(struct stop_sampler *sampler, pid_t tid)
{
	do
		handle_stops(sampler);
	while (spin_again(&sampler->spin,
			  !deep_map_get(&sampler->deep_threads, tid)->stops.asked_ns));
}

// Returns how soon the thread has to be polled again.
static uint64_t poll_thread(struct stop_sampler *sampler, pid_t tid)
{
	struct deep_thread *deep = deep_map_get(&sampler->deep_threads, tid);
	uint64_t start_ns = now_ns(), time_ns = start_ns - sampler->setup->recorder->start_ns;
	uint64_t timeout_ns = MAX(TIMEOUT_NS, 20 * sampler->period_ns);
	struct thread_status status;
	if (!deep->stops.asked_ns && !stops_allowed(&deep->stops)) {
		deep->postponed_ns = deep->stops.not_before_ns;
		return deep->stops.not_before_ns - start_ns;
	}
	// Where stops are far apart, a sample has to wait for longer to get its chances.
	if (start_ns < deep->postponed_ns + timeout_ns)
		timeout_ns *= 4;
	resolve_pending(sampler, deep, NULL, time_ns - MIN(time_ns, timeout_ns));
	if (deep->stops.asked_ns)
		return POLL_NS;
	if (!deep->pending.count || !deep->tries || !may_stop(sampler, deep->stats.pid) ||
	    !thread_read_stat(&deep->stats, &status)) {
		resolve_pending(sampler, deep, NULL, UINT64_MAX);
		if (start_ns - deep->active_ns > timeout_ns)
			forget_thread(sampler, tid);
		return sampler->period_ns;
	}
	if (status.state == 'R' && ask_for_stop(sampler, deep) && status.cpu != sched_getcpu() &&
	    spin_begin(&sampler->spin))
		await_stop(sampler, tid);
	// Draining during the stop may have moved the map's entries.
	uint64_t allowed_ns = deep_map_get(&sampler->deep_threads, tid)->stops.not_before_ns;
	return MAX(POLL_NS, allowed_ns - MIN(allowed_ns, now_ns()));
}

uint64_t stop_sampler_pump(struct stop_sampler *sampler)
{
	uint64_t pause_ns = sampler->waits ? sampler->period_ns : UINT64_MAX;
	handle_stops(sampler);
	sampler->due.count = 0;
	map_for_each(slot, &sampler->deep_threads)
		vector_push(&sampler->due, (pid_t)map_key(&sampler->deep_threads, slot));
	vector_for_each(tid, &sampler->due) {
		uint64_t wanted_ns = poll_thread(sampler, *tid);
		pause_ns = MIN(pause_ns, wanted_ns);
	}
	if (sampler->waits)
		waits_poll(sampler->waits);
	return pause_ns;
}

void stop_sampler_detach_all(struct stop_sampler *sampler)
{
	if (!sampler || !sampler->tracer)
		return;
	tracer_detach_all(sampler->tracer);
	map_for_each(slot, &sampler->deep_threads)
		map_value(&sampler->deep_threads, slot).stops.asked_ns = 0;
}

static void detach_and_flush(struct stop_sampler *sampler)
{
	tracer_destroy(TAKE(sampler->tracer));
	map_for_each(slot, &sampler->deep_threads)
		forget_thread(sampler, (pid_t)map_key(&sampler->deep_threads, slot));
}

void stop_sampler_finish(struct stop_sampler *sampler, struct capture_end *end)
{
	detach_and_flush(sampler);
	end->replaced = sampler->replaced;
	end->replaced_in_kernel = sampler->replaced_in_kernel;
	end->stopped_for_runtime = sampler->for_runtime;
	end->missed_stop_for_runtime = sampler->missed_for_runtime;
	end->thinned += sampler->thinned;
	end->cut_by_limit = sampler->cut_by_limit;
	end->stopped_ns = sampler->stopped_ns;
	if (sampler->waits)
		waits_stop(sampler->waits, end);
	waits_destroy(TAKE(sampler->waits));
}

void stop_sampler_destroy(struct stop_sampler *sampler)
{
	if (!sampler)
		return;
	detach_and_flush(sampler);
	waits_destroy(sampler->waits);
	deep_map_free(&sampler->deep_threads);
	id_map_free(&sampler->refused);
	id_list_free(&sampler->due);
	live_stack_deinit(&sampler->live);
	free(sampler);
}
