#include "engine/perf/sampler.h"

#include "base/clock.h"
#include "engine/perf/sampling/core.h"
#include "engine/perf/sampling/overload.h"
#include "engine/perf/sampling/stop_sampler.h"
#include "record/perf_feed.h"
#include "target/procfs/memory.h"

struct sampler {
	struct sampler_core core;
	struct overload overload;
	struct stop_sampler *stop_sampler;
};

// A sample that waits for its stack to be unwound.
struct queued_sample {
	struct truncated_sample truncated;
	uint64_t stack_room;
	bool follows_time;
};

// The kernel's copy ends at the first page that is not resident, such as the middle of a large
// buffer that was never written. Once we have read that page, later copies run through it.
static void fault_in_stack(struct sampler *sampler, const struct truncated_sample *truncated)
{
	uint64_t hole = truncated->sp + truncated->copied;
	target_touch(truncated->tid, hole, hole + MAX_STACK_COPY);
	// Untouched pages may also lie further down, where they would cut the copy of a deeper
	// stack.
	target_touch(truncated->tid, hole, hole - MAX_STACK_COPY);
	sampler->core.pause_ns = sampler->core.shortest_pause_ns;
}

static void note_unknown_frames(struct sampler *sampler, bool is_whole, bool follows_time)
{
	notes_add(&sampler->core.recorder->notes,
		  "some %s frames are unknown, since %s; record as root, so that BPF can copy them",
		  is_whole ? "script" : "outer",
		  follows_time ? "sonde may not stop their threads to read them" :
				 "a later stop cannot show where this event occurred");
}

static void store_sample(void *context, const void *item, struct recorded_stack stack)
{
	struct sampler *sampler = context;
	const struct queued_sample *queued = item;
	struct truncated_sample truncated = queued->truncated;
	truncated.stack = stack;
	// An empty copy in the kernel means a page fault on the stack itself, not a deep stack.
	bool is_too_deep = stack.missing && (truncated.copied || !truncated.in_kernel);
	// A stop samples a moment in time, so it cannot replace a sample of, say, a cache miss.
	if (!(is_too_deep || stack.needs_stop) || !queued->follows_time ||
	    !stop_sampler_replace(sampler->stop_sampler, &truncated)) {
		recorder_sample(sampler->core.recorder, truncated.sample, stack);
		if (stack.needs_stop)
			note_unknown_frames(sampler, stack.root == CAPTURE_ROOT_WHOLE,
					    queued->follows_time);
	}
	// The missing word lay within the range to be copied, so a page of it was not resident.
	if (stack.missing && stack.missing - truncated.sp < queued->stack_room)
		fault_in_stack(sampler, &truncated);
}

static void handle_sample(struct sampler *sampler, const struct pmu_event *pmu_event,
			  const struct perf_record *record)
{
	struct sampler_core *core = &sampler->core;
	if (!perf_accounting_add_sample(&core->accounting, pmu_event->event, record, 1))
		return;
	uint32_t count = overload_thin(&sampler->overload);
	if (!count)
		return;
	if (count > 1)
		sampler_core_note_overload(core);
	struct task_time at = task_time_from_perf(core->recorder, record);
	struct thread *thread = task_sync_thread(&core->task_sync, at);
	const struct perf_sample *sample = &record->sample;
	struct registers registers;
	// A thread that has exited has no mappings left to unwind with, so only its kernel frames
	// count.
	const struct arch *arch =
		task_sync_has_exited(&core->task_sync, thread) ? NULL : arch_native();
	struct raw_stack raw = raw_stack_from_perf(sample, &pmu_event->attr, arch, &registers);
	struct queued_sample queued = {
		.truncated = { .sample =
				       sampler_core_sample(core, thread, pmu_event, record, count),
			       .pid = thread->process->pid,
			       .tid = thread->tid,
			       .sp = raw.copy.address,
			       .copied = sample->stack.size,
			       .in_kernel = raw.in_kernel,
			       .is_at_syscall = thread->process->runtimes.count && raw.registers &&
						raw_stack_is_at_syscall(&raw, thread->process) },
		.stack_room = sample->stack_room,
		.follows_time = event_spec_is_timer(pmu_event->spec) ||
				event_spec_is_cycles(pmu_event->spec),
	};
	recorder_queue_stack(core->recorder, thread, at.time_ns, &raw, store_sample, sampler,
			     (struct span){ (const uint8_t *)&queued, sizeof(queued) });
	if (!sample->branches.size)
		return;
	recorder_drain_stacks(core->recorder); // so that the branches follow their sample
	perf_feed_branches(core->recorder, thread, &pmu_event->attr, record);
}

static void handle_record(void *context, const struct pmu_event *pmu_event,
			  const struct perf_record *record)
{
	struct sampler *sampler = context;
	if (record->type == PERF_RECORD_SAMPLE)
		return handle_sample(sampler, pmu_event, record);
	struct waits *waits = stop_sampler_waits(sampler->stop_sampler);
	struct task_time at = task_time_from_perf(sampler->core.recorder, record);
	if (waits && record->type == PERF_RECORD_EXIT)
		waits_exit(waits, at);
	else if (waits && record->type == PERF_RECORD_FORK && at.tid > 0 &&
		 scope_covers_children(sampler->core.events.scope))
		waits_birth(waits, at);
	sampler_core_handle_change(&sampler->core, pmu_event, record);
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct sampler *sampler = (struct sampler *)engine;
	struct sampler_core *core = &sampler->core;
	bool woken = sampler_core_wait(core, wake_fd);
	uint64_t start_ns = now_ns();
	ring_set_drain(&core->rings);
	sampler_core_end_batch(core);
	overload_update(&sampler->overload, start_ns, now_ns());
	uint64_t needed_ns = stop_sampler_pump(sampler->stop_sampler);
	core->pause_ns = MIN(core->pause_ns, needed_ns);
	return woken;
}

static void stop(struct engine *engine, struct capture_end *end)
{
	struct sampler *sampler = (struct sampler *)engine;
	struct sampler_core *core = &sampler->core;
	ring_set_drain(&core->rings);
	sampler_core_stop(core);
	struct cpu_time time = cpu_meter_read(&core->cpu_meter,
					      event_set_read(&core->events, SIDE_BAND).running_ns);
	ring_set_drain(&core->rings);
	sampler_core_close(core, time, end);
	stop_sampler_finish(sampler->stop_sampler, end);
}

static void destroy(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	stop_sampler_destroy(sampler->stop_sampler);
	sampler_core_deinit(&sampler->core);
	free(sampler);
}

static void resume_stopped(struct engine *engine)
{
	stop_sampler_detach_all(((struct sampler *)engine)->stop_sampler);
}

static void note_short_copies(const struct sampling_setup *setup, uint32_t stack_copy)
{
	if (stack_copy <= KIB(32))
		notes_add(
			&setup->recorder->notes,
			setup->never_stops ?
				"locked memory is short, so stacks over %u KiB are truncated; raise `ulimit -l`" :
				"locked memory is short, so a thread is stopped briefly to read "
				"stacks over %u KiB; raise `ulimit -l`",
			stack_copy >> 10);
}

struct error *sampler_create(const struct sampling_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy, resume_stopped };
	struct sampler *sampler = xcalloc(1, sizeof(*sampler));
	struct sampler_core *core = &sampler->core;
	AUTO(engine_cleanup) struct engine *engine = &core->engine;
	TRY(sampler_core_init(core, &ops, setup));
	TRY(sampler_core_open(core, handle_record));
	note_short_copies(setup, core->rings.merge.stack_copy);
	sampler_core_prepare(core);
	sampler->stop_sampler =
		stop_sampler_create(setup, core->accounting.accounts.items[0].id, &core->rings);
	sampler_core_start(core);
	*ret = TAKE(engine);
	return NULL;
}
