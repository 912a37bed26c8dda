#include "engine/perf/sampler.h"

#include "base/clock.h"
#include "engine/perf/sampling/accounting.h"
#include "engine/perf/sampling/stop_sampler.h"
#include "engine/perf/sampling/task_sync.h"
#include "record/perf_feed.h"
#include "target/procfs/memory.h"

// The kernel wakes us only when a ring is filling up, so we also poll: a mapped file has to be
// opened before the target deletes it. The interval doubles while no task or mapping is new.
struct polling {
	uint64_t shortest_ns, longest_ns;
	bool only_new_files_reset; // some machines never stop starting the same programs
};

static const struct polling usual_polling = { NS_PER_MS, 8 * NS_PER_MS };
static const struct polling background_polling = { 25 * NS_PER_MS, 250 * NS_PER_MS, true };
// At this rate, a small ring lasts through the longest pause.
#define SMALL_RING_MAX_HZ 100

struct sampler {
	struct engine engine;
	struct recorder *recorder;
	struct event_choice choice;
	struct event_set events;
	struct ring_set rings;
	struct task_sync task_sync;
	struct perf_accounting accounting;
	struct cpu_meter cpu_meter;
	struct stop_sampler *stop_sampler;
	struct polling polling;
	uint64_t pause_ns;
};

// The kernel's copy ends at the first page that is not resident, such as the middle of a large
// buffer that was never written. Once we have read that page, later copies run through it.
static void fault_in_stack(struct sampler *sampler, pid_t tid, const struct stack_copy *copy)
{
	uint64_t hole = copy->address + copy->bytes.size;
	target_touch(tid, hole, hole + MAX_STACK_COPY);
	// Untouched pages may also lie further down, where they would cut the copy of a deeper
	// stack.
	target_touch(tid, hole, hole - MAX_STACK_COPY);
	sampler->pause_ns = sampler->polling.shortest_ns;
}

static void handle_sample(struct sampler *sampler, const struct pmu_event *pmu_event,
			  struct task_time at, const struct perf_record *record)
{
	if (!perf_accounting_add_sample(&sampler->accounting, pmu_event->event, record))
		return;
	struct thread *thread = task_sync_thread(&sampler->task_sync, at);
	const struct perf_sample *sample = &record->sample;
	struct registers registers;
	// A thread that has exited has no mappings left to unwind with, so only its kernel frames
	// count.
	const struct arch *arch =
		task_sync_has_exited(&sampler->task_sync, thread) ? NULL : arch_native();
	struct raw_stack raw = raw_stack_from_perf(sample, &pmu_event->attr, arch, &registers);
	struct capture_sample stored =
		sample_from_perf(sampler->recorder, thread,
				 sampler->accounting.accounts.items[pmu_event->event].id, record);
	struct recorded_stack stack = recorder_stack(sampler->recorder, thread, at.time_ns, &raw);
	// An empty copy in the kernel means a page fault on the stack itself, not a deep stack.
	bool is_too_deep = stack.missing && (sample->stack.size || !raw.in_kernel);
	// A stop samples a moment in time, so it cannot replace a sample of, say, a cache miss.
	bool follows_time =
		event_spec_is_timer(pmu_event->spec) || event_spec_is_cycles(pmu_event->spec);
	struct truncated_sample truncated = { stored, stack, raw.copy.address, sample->stack.size,
					      raw.in_kernel };
	if (!is_too_deep || !follows_time ||
	    !stop_sampler_replace(sampler->stop_sampler, thread, &truncated))
		recorder_sample(sampler->recorder, stored, stack);
	perf_feed_branches(sampler->recorder, thread, &pmu_event->attr, record);
	// The missing word lay within the range to be copied, so a page of it was not resident.
	bool copy_ended_early =
		stack.missing && stack.missing - raw.copy.address < sample->stack_room;
	if (copy_ended_early)
		fault_in_stack(sampler, thread->tid, &raw.copy);
}

static void follow_lifetime(struct sampler *sampler, uint32_t type, struct task_time at)
{
	struct waits *waits = stop_sampler_waits(sampler->stop_sampler);
	if (waits && type == PERF_RECORD_EXIT)
		waits_exit(waits, at);
	else if (waits && at.tid > 0 && scope_covers_children(sampler->events.scope))
		waits_birth(waits, at);
}

static void handle_record(void *context, const struct pmu_event *pmu_event,
			  const struct perf_record *record)
{
	struct sampler *sampler = context;
	struct recorder *recorder = sampler->recorder;
	struct task_time at = task_time_from_perf(recorder, record);
	size_t binaries = recorder->binaries.all.count;
	uint32_t type = record->type;
	if (type == PERF_RECORD_SAMPLE)
		return handle_sample(sampler, pmu_event, at, record);
	if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE) {
		if (perf_accounting_add_throttle(&sampler->accounting, pmu_event->event, record))
			perf_feed_change(recorder, record);
		return;
	}
	if (type == PERF_RECORD_LOST && pmu_event->event == SIDE_BAND)
		tasks_mark_stale(&recorder->tasks);
	if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		follow_lifetime(sampler, type, at);
	if (type == PERF_RECORD_EXIT && at.pid > 0 && at.tid > 0)
		task_sync_exit(&sampler->task_sync, at);
	else if (type != PERF_RECORD_FORK || scope_covers_children(sampler->events.scope))
		perf_feed_change(recorder, record);
	if (!sampler->polling.only_new_files_reset || recorder->binaries.all.count > binaries)
		sampler->pause_ns = sampler->polling.shortest_ns;
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct sampler *sampler = (struct sampler *)engine;
	uint64_t pause_ns = sampler->pause_ns;
	sampler->pause_ns = MIN(2 * pause_ns, sampler->polling.longest_ns);
	bool woken = ring_set_pump(&sampler->rings, wake_fd, pause_ns, &engine->ended);
	task_sync_sweep(&sampler->task_sync, recorder_now_ns(sampler->recorder));
	cpu_meter_pump(&sampler->cpu_meter);
	uint64_t needed_ns = stop_sampler_pump(sampler->stop_sampler);
	sampler->pause_ns = MIN(sampler->pause_ns, needed_ns);
	return woken;
}

static void stop(struct engine *engine, struct capture_end *end)
{
	struct sampler *sampler = (struct sampler *)engine;
	ring_set_drain(&sampler->rings);
	cpu_meter_stop(&sampler->cpu_meter);
	event_set_stop(&sampler->events);
	ring_set_finish(&sampler->rings);
	struct cpu_time time = cpu_meter_read(&sampler->cpu_meter);
	ring_set_drain(&sampler->rings);
	perf_accounting_close(&sampler->accounting, time, end);
	stop_sampler_finish(sampler->stop_sampler, end);
}

static void destroy(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	stop_sampler_destroy(sampler->stop_sampler);
	ring_set_deinit(&sampler->rings);
	event_set_deinit(&sampler->events);
	cpu_meter_deinit(&sampler->cpu_meter);
	perf_accounting_deinit(&sampler->accounting);
	task_sync_deinit(&sampler->task_sync);
	event_choice_deinit(&sampler->choice);
	free(sampler);
}

static void resume_stopped(struct engine *engine)
{
	stop_sampler_detach_all(((struct sampler *)engine)->stop_sampler);
}

static void start(struct sampler *sampler, const struct sampling_setup *setup)
{
	struct recorder *recorder = sampler->recorder;
	bool moves_start = sampling_moves_start(setup);
	event_set_enable_side_band(&sampler->events);
	task_sync_add_existing(&sampler->task_sync, moves_start ? 0 : recorder_now_ns(recorder));
	perf_accounting_init(&sampler->accounting, setup, &sampler->choice, &sampler->events);
	cpu_meter_init(&sampler->cpu_meter, &sampler->events, &recorder->tasks);
	sampler->stop_sampler = stop_sampler_create(setup, sampler->accounting.accounts.items[0].id,
						    &sampler->rings);
	if (moves_start)
		sampling_move_start(recorder);
	event_set_start(&sampler->events);
	cpu_meter_start(&sampler->cpu_meter);
}

struct error *sampler_create(const struct sampling_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy, resume_stopped };
	struct recorder *recorder = setup->recorder;
	struct sampler *sampler = xcalloc(1, sizeof(*sampler));
	AUTO(engine_cleanup) struct engine *engine = &sampler->engine;
	engine->ops = &ops;
	sampler->recorder = recorder;
	sampler->events.scope = sampler->task_sync.scope = setup->scope;
	sampler->task_sync.tasks = &recorder->tasks;
	sampler->polling = setup->is_background ? background_polling : usual_polling;
	sampler->pause_ns = sampler->polling.shortest_ns;

	TRY(event_choice_init(&sampler->choice, setup));
	event_choice_add_to_set(&sampler->choice, &sampler->events);
	bool is_slow = setup->is_background;
	vector_for_each(event, &sampler->choice.events)
		is_slow &= !event->period && event->frequency_hz <= SMALL_RING_MAX_HZ;
	sampler->rings = (struct ring_set){ .set = &sampler->events,
					    .recorder = recorder,
					    .handle = handle_record,
					    .context = sampler };
	TRY(ring_set_open(&sampler->rings, is_slow));
	engine->ring_size = sampler->rings.ring_size;
	if (sampler->rings.merge.stack_copy <= KIB(32))
		notes_add(
			&recorder->notes,
			setup->never_stops ?
				"locked memory is short, so stacks over %u KiB are truncated; raise `ulimit -l`" :
				"locked memory is short, so a thread is stopped briefly to read "
				"stacks over %u KiB; raise `ulimit -l`",
			sampler->rings.merge.stack_copy >> 10);

	start(sampler, setup);
	*ret = TAKE(engine);
	return NULL;
}
