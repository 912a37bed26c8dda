#include "engine/perf/sampler.h"

#include "base/clock.h"
#include "engine/perf/closeups.h"
#include "engine/perf/ledger.h"
#include "engine/perf/roster.h"
#include "record/perf_feed.h"
#include "target/memory.h"

// Only a filling buffer wakes us, so we look often: a file has to be opened before the target
// deletes it. The pause doubles for as long as no task or mapping is new.
struct pace {
	uint64_t shortest_ns, longest_ns;
	bool heeds_only_new_files; // some machines never stop starting the same programs
};

static const struct pace usual_pace = { NS_PER_MS, 8 * NS_PER_MS };
static const struct pace background_pace = { 25 * NS_PER_MS, 250 * NS_PER_MS, true };
// At this rate, a small ring lasts through the longest pause.
#define SMALL_RING_MOST_HZ 100

struct sampler {
	struct engine engine;
	struct recorder *recorder;
	struct plan plan;
	struct sources sources;
	struct streams streams;
	struct roster roster;
	struct ledger ledger;
	struct cpu_meter cpu_meter;
	struct closeups *closeups;
	struct pace pace;
	uint64_t pause_ns;
};

// The kernel's copy ends at the first page that is not resident, such as the middle of a large
// buffer that was never written. Once we have read that page, later copies run through it.
static void mend_stack(struct sampler *sampler, pid_t tid, const struct stack_copy *copy)
{
	uint64_t hole = copy->address + copy->bytes.size;
	target_touch(tid, hole, hole + STACK_COPY);
	target_touch(tid, hole, hole - STACK_COPY);
	sampler->pause_ns = sampler->pace.shortest_ns;
}

static void handle_sample(struct sampler *sampler, const struct channel *channel,
			  struct task_event event, const struct perf_record *record)
{
	if (!ledger_add_sample(&sampler->ledger, channel->event, record))
		return;
	struct thread *thread = roster_thread(&sampler->roster, event);
	const struct perf_sample *sample = &record->sample;
	struct registers registers;
	const struct arch *arch =
		roster_is_departed(&sampler->roster, thread) ? NULL : arch_native();
	struct raw_stack raw = perf_feed_stack(sample, &channel->attr, arch, &registers);
	struct capture_sample stored =
		perf_feed_sample(sampler->recorder, thread,
				 sampler->ledger.accounts.items[channel->event].id, record);
	struct recorded_stack stack =
		recorder_stack(sampler->recorder, thread, event.time_ns, &raw);
	// A fault on the stack's own page leaves no copy at all, and is over before we could look.
	bool is_too_deep = stack.missing && (sample->stack.size || !raw.in_kernel);
	// A stop comes at a moment in time, so it cannot stand in for a cache miss, say.
	bool follows_time =
		event_spec_is_timer(channel->spec) || event_spec_is_cycles(channel->spec);
	struct cut_sample cut = { stored, stack, raw.copy.address, sample->stack.size,
				  raw.in_kernel };
	if (!is_too_deep || !follows_time || !closeups_replace(sampler->closeups, thread, &cut))
		recorder_sample(sampler->recorder, stored, stack);
	perf_feed_branches(sampler->recorder, thread, &channel->attr, record);
	if (stack.missing && stack.missing - raw.copy.address < sample->stack_room)
		mend_stack(sampler, thread->tid, &raw.copy);
}

static void follow_lifetime(struct sampler *sampler, uint32_t type, struct task_event event)
{
	struct waits *waits = closeups_waits(sampler->closeups);
	if (waits && type == PERF_RECORD_EXIT)
		waits_exit(waits, event);
	else if (waits && event.tid > 0 && scope_covers_children(sampler->sources.scope))
		waits_birth(waits, event);
}

static void handle_record(void *context, const struct channel *channel,
			  const struct perf_record *record)
{
	struct sampler *sampler = context;
	struct recorder *recorder = sampler->recorder;
	struct task_event event = perf_feed_event(recorder, record);
	size_t binaries = recorder->binaries.all.count;
	uint32_t type = record->type;
	if (type == PERF_RECORD_SAMPLE)
		return handle_sample(sampler, channel, event, record);
	if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE) {
		if (ledger_add_throttle(&sampler->ledger, channel->event, record))
			perf_feed_change(recorder, record);
		return;
	}
	if (type == PERF_RECORD_LOST && channel->event == TRACKER)
		tasks_distrust(&recorder->tasks);
	if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		follow_lifetime(sampler, type, event);
	if (type == PERF_RECORD_EXIT && event.pid > 0 && event.tid > 0)
		roster_exit(&sampler->roster, event);
	else if (type != PERF_RECORD_FORK || scope_covers_children(sampler->sources.scope))
		perf_feed_change(recorder, record);
	if (!sampler->pace.heeds_only_new_files || recorder->binaries.all.count > binaries)
		sampler->pause_ns = sampler->pace.shortest_ns;
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct sampler *sampler = (struct sampler *)engine;
	uint64_t pause_ns = sampler->pause_ns;
	sampler->pause_ns = MIN(2 * pause_ns, sampler->pace.longest_ns);
	bool woken = streams_pump(&sampler->streams, wake_fd, pause_ns, &engine->ended);
	roster_sweep(&sampler->roster, recorder_now_ns(sampler->recorder));
	cpu_meter_pump(&sampler->cpu_meter);
	uint64_t needed_ns = closeups_pump(sampler->closeups);
	sampler->pause_ns = MIN(sampler->pause_ns, needed_ns);
	return woken;
}

static void stop(struct engine *engine, struct capture_end *end)
{
	struct sampler *sampler = (struct sampler *)engine;
	streams_drain(&sampler->streams);
	cpu_meter_stop(&sampler->cpu_meter);
	sources_stop(&sampler->sources);
	streams_finish(&sampler->streams);
	struct cpu_time time = cpu_meter_read(&sampler->cpu_meter);
	streams_drain(&sampler->streams);
	ledger_close(&sampler->ledger, time, end);
	closeups_stop(sampler->closeups, end);
}

static void destroy(struct engine *engine)
{
	struct sampler *sampler = (struct sampler *)engine;
	closeups_destroy(sampler->closeups);
	streams_deinit(&sampler->streams);
	sources_deinit(&sampler->sources);
	cpu_meter_deinit(&sampler->cpu_meter);
	ledger_deinit(&sampler->ledger);
	roster_deinit(&sampler->roster);
	plan_deinit(&sampler->plan);
	free(sampler);
}

static void rest(struct engine *engine)
{
	closeups_rest(((struct sampler *)engine)->closeups);
}

static void start(struct sampler *sampler, const struct sampling_setup *setup)
{
	struct recorder *recorder = sampler->recorder;
	bool moves_start = sampling_moves_start(setup);
	sources_enable_tracker(&sampler->sources);
	roster_add_existing(&sampler->roster, moves_start ? 0 : recorder_now_ns(recorder));
	ledger_init(&sampler->ledger, setup, &sampler->plan, &sampler->sources);
	cpu_meter_init(&sampler->cpu_meter, &sampler->sources, &recorder->tasks);
	sampler->closeups =
		closeups_create(setup, sampler->ledger.accounts.items[0].id, &sampler->streams);
	if (moves_start)
		sampling_move_start(recorder);
	sources_start(&sampler->sources);
	cpu_meter_start(&sampler->cpu_meter);
}

struct error *sampler_create(const struct sampling_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy, rest };
	struct recorder *recorder = setup->recorder;
	struct sampler *sampler = xcalloc(1, sizeof(*sampler));
	AUTO(engine_cleanup) struct engine *engine = &sampler->engine;
	engine->ops = &ops;
	sampler->recorder = recorder;
	sampler->sources.scope = sampler->roster.scope = setup->scope;
	sampler->roster.tasks = &recorder->tasks;
	sampler->pace = setup->is_background ? background_pace : usual_pace;
	sampler->pause_ns = sampler->pace.shortest_ns;

	TRY(plan_init(&sampler->plan, setup));
	plan_add_channels(&sampler->plan, &sampler->sources);
	bool is_slow = setup->is_background;
	vector_for_each(event, &sampler->plan.events)
		is_slow &= !event->period && event->frequency_hz <= SMALL_RING_MOST_HZ;
	sampler->streams = (struct streams){ &sampler->sources, recorder, handle_record, sampler };
	TRY(streams_open(&sampler->streams, is_slow));
	engine->ring_size = sampler->streams.ring_size;
	if (sampler->streams.merge.stack_copy <= KIB(32))
		notes_add(&recorder->notes,
			  "locked memory is short, so stacks over %u KiB take a stop of "
			  "their thread; raise `ulimit -l`",
			  sampler->streams.merge.stack_copy >> 10);

	start(sampler, setup);
	*ret = TAKE(engine);
	return NULL;
}
