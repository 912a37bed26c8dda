#include "engine/perf/bpf/sampler.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/resource_limits.h"
#include "bpf/runtime_requests.h"
#include "bpf/snapshot.h"
#include "engine/perf/bpf/saved_pages.h"
#include "engine/perf/bpf/waits.h"
#include "record/perf_feed.h"

// A scan writes out the waits that have lasted this long, so that a live capture has them too.
#define SCAN_PERIOD_NS NS_PER_S
#define BACKGROUND_SCAN_PERIOD_NS (10 * NS_PER_S)
#define SHORTEST_SCAN_PERIOD_NS (5 * NS_PER_MS)
// With more descriptors than this for its threads, -p samples whole CPUs.
#define MAX_THREAD_DESCRIPTORS 1024
// A new program maps its libraries within a few of these, and may then end at once.
#define NEW_PROGRAM_PAUSE_NS (250 * NS_PER_US)
// The programs lower the rate as the ring fills, so its room is freed often.
#define RECORDS_AT_ONCE 64
#define LONGEST_WATCHED_PAUSE_NS (128 * NS_PER_MS)
#define MAX_BATCH_NS (20 * NS_PER_MS)

struct bpf_sampler {
	struct sampler_core core;
	struct sampler_programs programs;
	struct ring_decoder decoder;
	struct memory_requests requests;
	struct saved_pages saved_pages;
	struct timed_waits *waits; // NULL without --wall
	uint64_t flushed_ns; // when a scan last wrote out the long waits
	uint64_t next_scan_ns; // the earliest time for a scan that the programs ask for
	bool has_noted_cost;
	bool has_sampled_jit;
};

// A sample that waits for its stack to be unwound.
struct queued_bpf_sample {
	struct capture_sample sample;
	pid_t tid;
	uint64_t sp;
};

// The programs' clock ignores our time namespace.
static uint64_t clock_offset_ns(const struct bpf_sampler *sampler)
{
	return sampler->core.rings.merge.clock_offset_ns;
}

static void store_sample(void *context, const void *item, struct recorded_stack stack)
{
	struct bpf_sampler *sampler = context;
	const struct queued_bpf_sample *queued = item;
	recorder_sample(sampler->core.recorder, queued->sample, stack);
	if (likely(!stack.missing))
		return;
	memory_requests_extend(&sampler->requests, queued->tid, queued->sp, stack.missing);
	saved_pages_want(&sampler->saved_pages, queued->tid, stack.missing);
}

static void note_lower_rate(struct bpf_sampler *sampler, const struct ring_event *header)
{
	if (header->flags & EVENT_IS_OVERLOADED)
		return sampler_core_note_overload(&sampler->core);
	if (!sampler->has_noted_cost)
		notes_add(
			&sampler->core.recorder->notes,
			"some stacks were so deep or so frequent that sonde copied fewer of them, to "
			"limit the slowdown; shares are right but less precise");
	sampler->has_noted_cost = true;
}

static void handle_sample(struct bpf_sampler *sampler, const struct ring_event *header,
			  struct reader *body)
{
	struct sampler_core *core = &sampler->core;
	struct sample_event event;
	reader_copy(body, &event, sizeof(event));
	struct raw_stack raw = ring_decoder_snapshot(&sampler->decoder, header, body);
	bool has_user_mode = header->flags & EVENT_HAS_USER_MODE;
	struct perf_record record = {
		PERF_RECORD_SAMPLE,
		header->ids.pid,
		header->ids.tid,
		event.cpu,
		header->time_ns,
		.sample = { .period = event.period, .register_abi = has_user_mode },
	};
	const struct pmu_event *pmu_event =
		ring_set_event_of(&core->rings, event.event_id, &record);
	if (!pmu_event ||
	    !perf_accounting_add_sample(&core->accounting, pmu_event->event, &record, event.count))
		return;
	if (unlikely(event.count > 1))
		note_lower_rate(sampler, header);
	struct task_time at = task_time_from_perf(core->recorder, &record);
	struct thread *thread = task_sync_thread(&core->task_sync, at);
	saved_pages_supply(&sampler->saved_pages, header, &sampler->decoder, &raw);
	sampler->has_sampled_jit |= thread->process->jit != NULL;
	raw.in_kernel = header->flags & EVENT_IN_KERNEL;
	raw.is_partial = has_user_mode && !raw.registers;
	// A thread that has exited has no mappings left to unwind with.
	if (task_sync_has_exited(&core->task_sync, thread))
		raw.registers = NULL;
	// A counter's interrupt can arrive just after the thread has entered the kernel.
	if (pmu_event->attr.exclude_kernel)
		raw.kernel_frames = (struct span){ 0 };
	struct queued_bpf_sample queued = {
		sampler_core_sample(core, thread, pmu_event, &record, event.count), at.tid,
		raw.registers ? raw.registers->value[arch_native()->sp] : 0
	};
	recorder_queue_stack(core->recorder, thread, at.time_ns, &raw, store_sample, sampler,
			     (struct span){ (const uint8_t *)&queued, sizeof(queued) });
}

static void handle_wait(struct bpf_sampler *sampler, const struct ring_event *header,
			struct reader *body)
{
	struct wait_event event;
	reader_copy(body, &event, sizeof(event));
	event.since_ns += clock_offset_ns(sampler);
	// After the stop, no record would show whether the thread woke during the read.
	bool may_read =
		header->flags & EVENT_IS_FROM_SCAN && sampler->programs.timing->stop_ns == NOT_YET;
	timed_waits_add(sampler->waits, header, &event,
			ring_decoder_snapshot(&sampler->decoder, header, body), may_read);
}

static void handle_wake(struct bpf_sampler *sampler, const struct ring_event *header,
			struct reader *body)
{
	struct wake_event event;
	reader_copy(body, &event, sizeof(event));
	event.since_ns += clock_offset_ns(sampler);
	if (unlikely(event.thinned))
		note_lower_rate(sampler, header);
	timed_waits_end(sampler->waits, header, &event,
			ring_decoder_snapshot(&sampler->decoder, header, body));
}

static void report_losses(struct bpf_sampler *sampler, uint64_t time_ns, uint32_t lost)
{
	struct recorder *recorder = sampler->core.recorder;
	uint32_t count = ring_decoder_new_losses(&sampler->decoder, lost);
	if (likely(!count))
		return;
	sampler->core.accounting.program_lost += count;
	recorder_loss(recorder, (struct capture_loss){ recorder_time_ns(recorder, time_ns),
						       CAPTURE_LOSS_OVERFLOW, count });
}

static void handle_program_record(struct bpf_sampler *sampler, struct span record)
{
	struct ring_event header;
	struct reader body;
	if (!ring_decoder_add(&sampler->decoder, record, &header, &body))
		return;
	header.time_ns += clock_offset_ns(sampler);
	ring_set_deliver_until(&sampler->core.rings, header.time_ns);
	report_losses(sampler, header.time_ns, header.lost_events);
	if (header.kind == EVENT_SAMPLE)
		handle_sample(sampler, &header, &body);
	else if (header.kind == EVENT_WAIT)
		handle_wait(sampler, &header, &body);
	else if (header.kind == EVENT_WAKE)
		handle_wake(sampler, &header, &body);
	else if (header.kind == EVENT_NEW_PROGRAM)
		sampler->core.pause_ns = NEW_PROGRAM_PAUSE_NS;
}

// Handles the records of the programs and of the side-band event in time order, until
// `deadline_ns`. Returns whether it has handled all that were complete at the call.
static bool drain_until(struct bpf_sampler *sampler, uint64_t deadline_ns)
{
	struct shared_ring *ring = &sampler->programs.ring;
	uint64_t horizon_ns = now_ns(), position = *ring->consumed, end = *ring->produced;
	ring_set_refresh(&sampler->core.rings);
	struct span record;
	for (unsigned count = 1; (record = shared_ring_read(ring, &position, end)).size; count++) {
		handle_program_record(sampler, record);
		if (count % RECORDS_AT_ONCE)
			continue;
		*ring->consumed = position;
		if (now_ns() > deadline_ns)
			break;
	}
	*ring->consumed = position;
	// A thread's last samples must come before its exit.
	if (position != end)
		return false;
	ring_set_deliver_until(&sampler->core.rings, horizon_ns);
	ring_decoder_expire(&sampler->decoder, horizon_ns - clock_offset_ns(sampler));
	return true;
}

// A record that holds up the others is being written on another CPU, and is done in microseconds.
static void drain(void *context)
{
	struct bpf_sampler *sampler = context;
	for (uint64_t end = *sampler->programs.ring.produced;
	     !drain_until(sampler, UINT64_MAX) && *sampler->programs.ring.consumed < end;)
		continue;
}

// Events on whole CPUs report the changes of all tasks.
static bool is_about_other_task(const struct bpf_sampler *sampler, const struct perf_record *record)
{
	uint32_t pid = record->type == PERF_RECORD_FORK ? record->parent.pid : record->pid;
	return sampler->core.events.is_filtered && record->type != PERF_RECORD_LOST &&
	       record->type != PERF_RECORD_UNTHROTTLE &&
	       !process_map_get(&sampler->core.recorder->tasks.processes, pid);
}

static void handle_side_band(void *context, const struct pmu_event *pmu_event,
			     const struct perf_record *record)
{
	struct bpf_sampler *sampler = context;
	if (is_about_other_task(sampler, record))
		return;
	sampler_core_handle_change(&sampler->core, pmu_event, record);
	if (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK ||
	    (record->type == PERF_RECORD_COMM && record->comm.is_exec)) {
		memory_requests_remove(&sampler->requests, (pid_t)record->tid);
		saved_pages_remove(&sampler->saved_pages, (pid_t)record->tid);
	}
	if (record->type == PERF_RECORD_EXIT && sampler->waits)
		timed_waits_exit(sampler->waits, (pid_t)record->tid);
}

static void scan(struct bpf_sampler *sampler, uint64_t min_ns)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	sampler->programs.timing->wants_scan = false;
	AUTO(error_cleanup)
	struct error *err = sampler_programs_scan(&sampler->programs, min_ns, drain, sampler);
	if (err)
		notes_add(&sampler->core.recorder->notes, "some waits are missing: %s", err->cause);
	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	sampler->next_scan_ns = now_ns() + MAX(cost_ns * sampler->programs.settings.time_per_cost,
					       SHORTEST_SCAN_PERIOD_NS);
}

static void scan_if_due(struct bpf_sampler *sampler)
{
	struct sampler_core *core = &sampler->core;
	uint64_t period_ns =
		core->setup->is_background ? BACKGROUND_SCAN_PERIOD_NS : SCAN_PERIOD_NS;
	uint64_t time_ns = now_ns();
	if (time_ns - sampler->flushed_ns >= period_ns) {
		sampler->flushed_ns = time_ns;
		scan(sampler, MAX(period_ns / 2, core->setup->min_wait_ns));
	} else if (sampler->programs.timing->wants_scan && time_ns >= sampler->next_scan_ns) {
		scan(sampler, UINT64_MAX);
	}
	if (sampler->programs.timing->wants_scan)
		core->pause_ns =
			MIN(core->pause_ns, MAX(sampler->next_scan_ns, time_ns + 1) - time_ns);
}

// Each poll finds the caches cold, so polling often costs more than the samples do. The programs
// can wake us for new code in a launched command. They cannot tell when a JIT reuses an address.
static void choose_pause(struct bpf_sampler *sampler)
{
	struct sampler_core *core = &sampler->core;
	volatile struct sampler_control *timing = sampler->programs.timing;
	if (!core->setup->may_lag || core->setup->scope->kind != SCOPE_COMMAND || sampler->waits)
		return;
	bool is_urgent = sampler->has_sampled_jit || timing->has_requests;
	core->longest_pause_ns = is_urgent ? LONGEST_PAUSE_NS : LONGEST_WATCHED_PAUSE_NS;
	if (timing->has_new_code && core->pause_ns > LONGEST_PAUSE_NS) {
		core->pause_ns = LONGEST_PAUSE_NS;
		timing->has_new_code = is_urgent;
	}
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct bpf_sampler *sampler = (struct bpf_sampler *)engine;
	struct sampler_core *core = &sampler->core;
	if (sampler->waits)
		scan_if_due(sampler);
	sampler_programs_rearm(&sampler->programs);
	choose_pause(sampler);
	bool woken = sampler_core_wait(core, wake_fd);
	if (!drain_until(sampler, now_ns() + MAX_BATCH_NS))
		core->pause_ns = NS_PER_US;
	sampler_core_end_batch(core);
	return woken;
}

static void stop(struct engine *engine, struct capture_end *end)
{
	struct bpf_sampler *sampler = (struct bpf_sampler *)engine;
	struct sampler_core *core = &sampler->core;
	struct sampler_programs *programs = &sampler->programs;
	programs->timing->stop_ns = now_ns() - clock_offset_ns(sampler);
	sampler_core_stop(core);
	uint64_t running_ns = event_set_read(&core->events, SIDE_BAND).running_ns;
	struct cpu_time time =
		cpu_meter_read(&core->cpu_meter, core->events.is_filtered ? 0 : running_ns);
	drain(sampler);
	if (programs->settings.times_threads)
		scan(sampler, MAX(programs->settings.period_ns, core->setup->min_wait_ns));
	report_losses(sampler, now_ns(), programs->programs.control->lost_events);
	struct activity_totals totals = sampler_programs_totals(programs);
	if (core->events.is_filtered)
		time.busy_ns = MAX(time.busy_ns, totals.ns[ACTIVITY_RUNNING]);
	time.copying_ns = programs->timing->deep_copies_ns;
	sampler_core_close(core, time, end);
	if (sampler->waits)
		timed_waits_close(sampler->waits, totals, end);
	programs_detach(&programs->programs);
}

static void destroy(struct engine *engine)
{
	struct bpf_sampler *sampler = (struct bpf_sampler *)engine;
	runtime_requests_stop(&sampler->programs.programs, &sampler->core.recorder->tasks);
	timed_waits_destroy(sampler->waits);
	memory_requests_deinit(&sampler->requests);
	saved_pages_deinit(&sampler->saved_pages);
	ring_decoder_deinit(&sampler->decoder);
	sampler_core_deinit(&sampler->core);
	sampler_programs_deinit(&sampler->programs);
	free(sampler);
}

static struct error *start(struct bpf_sampler *sampler)
{
	struct sampler_core *core = &sampler->core;
	sampler_core_prepare(core);
	if (core->setup->scope->kind != SCOPE_COMMAND) // gives the existing threads their storage
		TRY(sampler_programs_scan(&sampler->programs, UINT64_MAX, NULL, NULL));
	uint64_t start_ns = now_ns();
	sampler->programs.timing->start_ns = start_ns - clock_offset_ns(sampler);
	sampler_core_start(core);
	sampler->requests.programs = &sampler->programs;
	if (core->setup->wall)
		sampler->waits = timed_waits_create(core, &sampler->requests, start_ns);
	return NULL;
}

// Events of a thread's own are more accurate, but take descriptors for each thread and CPU.
static bool has_too_many_threads(const struct sampler_core *core)
{
	if (core->setup->scope->kind != SCOPE_PROCESSES)
		return false;
	AUTO(id_list_free) struct id_list pids = scope_find_processes(core->setup->scope);
	size_t threads = 0;
	vector_for_each(pid, &pids)
		threads += proc_status_number(*pid, "\nThreads:", 0);
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	return threads * get_nprocs() * (1 + core->choice.events.count) >
	       MIN(MAX_THREAD_DESCRIPTORS, limit.rlim_cur / 4);
}

struct error *bpf_sampler_create(const struct sampling_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy };
	TRY(sampler_programs_check());
	struct bpf_sampler *sampler = xcalloc(1, sizeof(*sampler));
	struct sampler_core *core = &sampler->core;
	struct sampler_programs *programs = &sampler->programs;
	AUTO(engine_cleanup) struct engine *engine = &core->engine;
	TRY(sampler_core_init(core, &ops, setup));
	struct sampled_events events = { has_too_many_threads(core) };
	vector_for_each(event, &core->choice.events)
		events.has_counter |= !event_spec_is_software(event->spec);
	TRY(sampler_programs_init(programs, setup, events));
	TRY(limit_check_descriptors());
	runtime_requests_start(&programs->programs, &setup->recorder->tasks);
	core->events.program_fd = programs->sample_fd;
	core->events.is_filtered = programs->settings.filters;
	TRY(sampler_core_open(core, handle_side_band));
	core->rings.samples_fd = programs->wake_fd;
	TRY(targets_add_new_descendants(setup->scope, &programs->programs, &programs->targets,
					-clock_offset_ns(sampler)));
	TRY(start(sampler));
	TRY(limit_check_descriptors());
	if (core->events.is_filtered)
		notes_add(
			&setup->recorder->notes,
			"the target has so many threads that whole CPUs are sampled; counts of events are estimates, and the timer may miss short bursts of work; --engine perf avoids that");
	*ret = TAKE(engine);
	return NULL;
}

struct error *bpf_sampler_try(void)
{
	TRY(sampler_programs_check());
	AUTO(sampler_programs_deinit) struct sampler_programs programs = { 0 };
	const struct scope nobody = { SCOPE_THREADS };
	return sampler_programs_init(&programs, &(struct sampling_setup){ .scope = &nobody },
				     (struct sampled_events){ 0 });
}
