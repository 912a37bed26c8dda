#include "engine/perf/sampling/core.h"

#include "base/clock.h"
#include "record/perf_feed.h"

// The kernel wakes us only when a ring is filling up, so we also poll: a mapped file has to be
// opened before the target deletes it. The interval doubles while no task or mapping is new.
#define SHORTEST_PAUSE_NS NS_PER_MS
#define SHORTEST_BACKGROUND_PAUSE_NS (25 * NS_PER_MS)
#define LONGEST_BACKGROUND_PAUSE_NS (250 * NS_PER_MS)
// At this rate, a small ring lasts through the longest pause.
#define SMALL_RING_MAX_HZ 100

struct error *sampler_core_init(struct sampler_core *core, const struct engine_ops *ops,
				const struct sampling_setup *setup)
{
	core->engine.ops = ops;
	core->setup = setup;
	core->recorder = setup->recorder;
	core->events.scope = core->task_sync.scope = setup->scope;
	core->task_sync.tasks = &setup->recorder->tasks;
	core->pause_ns = core->shortest_pause_ns =
		setup->is_background ? SHORTEST_BACKGROUND_PAUSE_NS : SHORTEST_PAUSE_NS;
	core->longest_pause_ns =
		setup->is_background ? LONGEST_BACKGROUND_PAUSE_NS : LONGEST_PAUSE_NS;
	core->moves_start = sampling_moves_start(setup);
	return event_choice_init(&core->choice, setup);
}

struct error *sampler_core_open(struct sampler_core *core, ring_handler *handle)
{
	event_choice_add_to_set(&core->choice, &core->events);
	bool is_slow = core->setup->is_background;
	vector_for_each(event, &core->choice.events)
		is_slow &= !event->period && event->frequency_hz <= SMALL_RING_MAX_HZ;
	core->rings = (struct ring_set){ &core->events, core->recorder, handle, core };
	TRY(ring_set_open(&core->rings, is_slow));
	core->engine.ring_size = core->rings.ring_size;
	return NULL;
}

void sampler_core_prepare(struct sampler_core *core)
{
	event_set_enable_side_band(&core->events);
	task_sync_add_existing(&core->task_sync,
			       core->moves_start ? 0 : recorder_now_ns(core->recorder));
	perf_accounting_init(&core->accounting, core->setup, &core->choice, &core->events);
	cpu_meter_init(&core->cpu_meter, &core->events, &core->recorder->tasks);
}

void sampler_core_start(struct sampler_core *core)
{
	if (core->moves_start)
		sampling_move_start(core->recorder);
	event_set_start(&core->events);
	cpu_meter_start(&core->cpu_meter);
}

void sampler_core_deinit(struct sampler_core *core)
{
	ring_set_deinit(&core->rings);
	event_set_deinit(&core->events);
	cpu_meter_deinit(&core->cpu_meter);
	perf_accounting_deinit(&core->accounting);
	task_sync_deinit(&core->task_sync);
	event_choice_deinit(&core->choice);
}

bool sampler_core_wait(struct sampler_core *core, int wake_fd)
{
	uint64_t pause_ns = core->pause_ns;
	core->pause_ns = MIN(2 * pause_ns, core->longest_pause_ns);
	return ring_set_wait(&core->rings, wake_fd, pause_ns, &core->engine.ended);
}

void sampler_core_end_batch(struct sampler_core *core)
{
	recorder_drain_stacks(core->recorder);
	core->pause_ns =
		MIN(core->pause_ns, MAX(core->recorder->max_lag_ns, core->shortest_pause_ns));
	core->recorder->max_lag_ns = UINT64_MAX;
	task_sync_sweep(&core->task_sync, recorder_now_ns(core->recorder));
	cpu_meter_pump(&core->cpu_meter);
}

void sampler_core_handle_change(struct sampler_core *core, const struct pmu_event *pmu_event,
				const struct perf_record *record)
{
	struct recorder *recorder = core->recorder;
	struct task_time at = task_time_from_perf(recorder, record);
	size_t binaries = recorder->binaries.all.count;
	uint32_t type = record->type;
	if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE) {
		if (perf_accounting_add_throttle(&core->accounting, pmu_event->event, record))
			perf_feed_change(recorder, record);
		return;
	}
	if (type == PERF_RECORD_LOST && pmu_event->event == SIDE_BAND)
		tasks_mark_stale(&recorder->tasks);
	if (type == PERF_RECORD_EXIT && at.pid > 0 && at.tid > 0)
		task_sync_exit(&core->task_sync, at);
	else if (type != PERF_RECORD_FORK || scope_covers_children(core->events.scope))
		perf_feed_change(recorder, record);
	// Some machines never stop starting the same programs, so a daemon heeds only new files.
	if (!core->setup->is_background || recorder->binaries.all.count > binaries)
		core->pause_ns = MIN(core->pause_ns, core->shortest_pause_ns);
}

struct capture_sample sampler_core_sample(struct sampler_core *core, struct thread *thread,
					  const struct pmu_event *pmu_event,
					  const struct perf_record *record, uint32_t count)
{
	struct capture_sample sample =
		sample_from_perf(core->recorder, thread,
				 core->accounting.accounts.items[pmu_event->event].id, record);
	sample.weight *= count;
	sample.repeats = count - 1;
	core->thinned += count - 1;
	return sample;
}

void sampler_core_note_overload(struct sampler_core *core)
{
	if (!core->has_noted_overload)
		notes_add(&core->recorder->notes,
			  "sonde could not keep up, so for some time it lowered the rate evenly; "
			  "shares are right but less precise; sample less often to avoid this");
	core->has_noted_overload = true;
}

void sampler_core_stop(struct sampler_core *core)
{
	cpu_meter_stop(&core->cpu_meter);
	event_set_stop(&core->events);
	ring_set_finish(&core->rings);
}

void sampler_core_close(struct sampler_core *core, struct cpu_time time, struct capture_end *end)
{
	recorder_drain_stacks(core->recorder);
	perf_accounting_close(&core->accounting, time, end);
	end->thinned = core->thinned;
}
